"""Plain-Python views of batches and files, and the reference for what a cell means."""

import math
import re

import pytest
from hypothesis import HealthCheck, settings

from driftsieve.errors import InputError
from driftsieve.streams import text_file
from driftsieve.streams.cells import NO_TEXT, read_cells
from driftsieve.streams.files import open_stream

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=80,
    suppress_health_check=list(HealthCheck),
)


def reference_meaning(cell):
    """A float, a text or None, by the rules of docs/files.md."""
    word = "" if cell is None else str(cell).strip()
    if word in ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"):
        return None
    if word.lower() in ("true", "false"):
        return float(word.lower() == "true")
    try:
        # Python alone reads `1_000`.
        number = float(re.sub("_", "?", word).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return word
    return number if math.isfinite(number) else None


def meanings(column):
    numbers, texts = read_cells(column)
    values = [None if math.isnan(number) else number for number in numbers.tolist()]
    for row, code in enumerate(texts.codes if texts else []):
        if code != NO_TEXT:
            assert values[row] is None
            values[row] = texts.values[code]
    return values


def spelt_out(texts):
    return [None if code == NO_TEXT else texts.values[code] for code in texts.codes]


def rows_of(batches):
    return [
        list(row)
        for batch in batches
        for row in zip(*(column.to_pylist() for column in batch.columns.values()), strict=True)
    ]


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_table(path, block=text_file.BLOCK_BYTES, **options):
    """The names and then the rows, read in blocks of about `block` bytes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_file, "BLOCK_BYTES", block)
        with open_stream(path, **options) as stream:
            return [stream.columns, *rows_of(stream)]


def refusal(path, **options):
    """The one-line message with which a file is refused, after the file's name."""
    with pytest.raises(InputError) as caught:
        read_table(path, **options)
    message = str(caught.value)
    assert message.startswith(str(path))
    assert "\n" not in message
    assert len(message) < len(str(path)) + 250
    return message.removeprefix(str(path))
