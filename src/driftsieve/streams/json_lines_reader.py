"""JSON Lines as batches. Each line means what it would mean as a record on a topic."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain

import msgspec
import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.json_objects import Shape, dense_spans, parse_object
from driftsieve.streams.paths import Branch, Choice, Fields
from driftsieve.streams.reading import FileRows, Reader, shown
from driftsieve.streams.text_file import Block, TextFile

_ONE_A_LINE = "write one object on each line, as pandas does with orient='records', lines=True"
_MOST_NAMED_LISTS = 3


class JsonLinesReader(Reader):
    """The columns are the fields of the first block. Later batches may have others."""

    format = "jsonl"

    def __init__(self, file: TextFile, choice: Choice) -> None:
        self._file, self._choice = file, choice
        self.left_out = choice.ignore
        blocks = (block for block in file.blocks() if not block.data.isspace())
        if (first := next(blocks, None)) is None:
            raise file.error("the file is empty")
        self._blocks, self._first = blocks, self._parse(first)
        _, objects, rows = self._first
        self.columns = list(dict.fromkeys(chain.from_iterable(rows)))
        leaves = Choice(ignore=choice.ignore).flat(objects[0], _object_branch)
        if lists := [shown(path) for path, value in leaves.items() if type(value) is list]:
            file.notes.append(f"Lists such as {', '.join(lists[:_MOST_NAMED_LISTS])} are not read.")

    @property
    def schema(self) -> None:
        return None

    def batches(self, spelt: Collection[str] | None) -> Iterator[FileRows]:
        parsed, self._first = self._first, ([], [], [])
        while True:
            lines, objects, rows = parsed
            for span in dense_spans(rows):
                yield self._rows(Batch.from_records(rows[span]), lines[span])
            shape = None
            with suppress(ValueError):
                # It makes floats of whole numbers, which would spoil a long id for `replay`.
                shape = None if spelt is None else Shape(objects, self._choice)
            for block in self._blocks:
                if shape is None or (shaped := self._shaped(block, shape)) is None:
                    parsed = self._parse(block)
                    break
                yield shaped
            else:
                return

    def _shaped(self, block: Block, shape: Shape) -> FileRows | None:
        lines = [line for line in block.data.splitlines() if line]
        if shape.is_too_wide_for(lines):
            return None
        try:
            return self._rows(shape.batch(list(map(shape.decode, lines))), lines)
        except (ValueError, TypeError, RecursionError):
            return None

    def _parse(self, block: Block) -> tuple[list[bytes], list[Fields], list[Fields]]:
        """The lines that hold something, their objects, and the chosen fields of those."""
        numbered = enumerate(block.data.splitlines(), block.first_line)
        lines = {number: line for number, line in numbered if line.strip()}
        objects: list[Fields] = []
        rows: list[Fields] = []
        try:
            objects += map(parse_object, lines.values())  # Keeps those before a failure.
        except InputError as error:
            raise self._file.error(f"{error}; {_ONE_A_LINE}", list(lines)[len(objects)]) from None
        try:
            is_flat = self._choice.changes_nothing_in(objects)
            rows += objects if is_flat else map(self._choice.flat, objects)
        except InputError as error:
            cause = f"{error}; {_ONE_A_LINE}" if len(lines) == 1 else str(error)
            raise self._file.error(cause, list(lines)[len(rows)]) from None
        return list(lines.values()), objects, rows

    def _rows(self, batch: Batch, lines: list[bytes]) -> FileRows:
        named = {name: batch.column(name) for name in self._choice.named}
        whole, as_array = cache(partial(_spelt, lines)), cache(partial(_with_line_ends, lines))
        return FileRows({**batch.columns, **named}, len(batch), whole, as_array)


def _object_branch(value: object) -> Branch | None:
    return Branch(value.items()) if type(value) is dict else None


def _spelt(lines: list[bytes]) -> Batch:
    """Every field by its path, with a list as its JSON."""
    everything = Choice()
    rows = [everything.flat(parse_object(line), _object_branch) for line in lines]
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(rows)):
        cells = [row.get(name) for row in rows]
        texts = [it if it is None or type(it) is str else msgspec.json.encode(it) for it in cells]
        columns[name] = pa.array(texts, pa.string())
    return Batch(columns, len(rows))


def _with_line_ends(lines: list[bytes]) -> pa.Array:
    return pa.array([line.strip() + b"\n" for line in lines], pa.string())
