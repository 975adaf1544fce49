"""Rows as dense ARFF, which Weka and MOA read."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.streams.batch import Batch
from driftsieve.streams.spool import Kind, Spool, without_missing
from driftsieve.streams.writers import as_lines

_NEEDS_QUOTES = r"""[\s,'"%{}\\\x00-\x1f]|^$|^@"""
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_NO_VALUE = pa.array(["", "?"])


class ArffWriter:
    """The `declared` types stay. Any other column is numeric, nominal or a string, by its cells."""

    def __init__(
        self,
        file: BinaryIO,
        names: Sequence[str],
        spool: Spool,
        declared: Mapping[str, str],
        label: str,
    ) -> None:
        self._file = file
        self._types = {
            name: declared.get(name) or _type(spool.kinds.get(name, Kind([])), name == label)
            for name in names
        }
        attributes = zip(_quoted(pa.array(names)).to_pylist(), self._types.values(), strict=True)
        lines = [f"@attribute {name} {kind}\n" for name, kind in attributes]
        file.write("".join(["@relation rows\n\n", *lines, "\n@data\n"]).encode())

    def write(self, batch: Batch) -> None:
        columns = []
        for name, kind in self._types.items():
            cells = batch.column(name).cast(pa.string())
            cells = without_missing(cells) if kind == "numeric" else _given(cells)
            columns.append(_quoted(cells).fill_null("?"))
        self._file.write(as_lines(columns, ","))


def _type(kind: Kind, is_label: bool) -> str:
    if kind.type in (pa.int64(), pa.float64()) and not is_label:
        return "numeric"
    values = _given(pa.array(list(kind.values or ()), pa.string())).drop_null()
    return f"{{{','.join(_quoted(values).to_pylist())}}}" if len(values) else "string"


def _given(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, _NO_VALUE), None, cells)


def _quoted(cells: pa.Array) -> pa.Array:
    if not (needs_quotes := pc.match_substring_regex(cells, _NEEDS_QUOTES)).true_count:
        return cells
    escaped = cells
    for character, escape in _ESCAPES.items():
        escaped = pc.replace_substring(escaped, character, escape)
    return pc.if_else(needs_quotes, pc.binary_join_element_wise("'", escaped, "'", ""), cells)
