"""Keeps rows on disk for an output that must begin with what only the last row can settle.

That is the type of each column in Parquet and ARFF, and the fields of JSON Lines in any header.
"""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import InputError
from driftsieve.streams.batch import MAX_COLUMNS, Batch
from driftsieve.streams.cells import MISSING_WORDS

_MOST_VALUES = 4000
_MISSING = pa.array(MISSING_WORDS)
# Only spellings that lose nothing as a value: `007` and a number of twenty digits stay texts.
_SPELLINGS = {
    pa.int64(): r"^(0|-?[1-9]\d{0,17})$",
    pa.float64(): r"^-?(\d|[1-9]\d{1,14}|(0|[1-9]\d*)(\.\d+)?[eE][+-]?\d{1,2}|(0|[1-9]\d*)\.\d+)$",
    pa.bool_(): r"^(?i:true|false)$",
}


@dataclass
class Kind:
    """What all the cells of a column so far have in common."""

    types: list[pa.DataType] = field(default_factory=lambda: list(_SPELLINGS))
    values: dict[str, None] | None = field(default_factory=dict)
    """In order of appearance, while they are few."""

    @property
    def type(self) -> pa.DataType:
        return self.types[0] if self.types else pa.string()

    def add(self, cells: pa.Array) -> None:
        if self.types:
            given = without_missing(cells).drop_null()
            self.types = [
                kind
                for kind in self.types
                if not pc.match_substring_regex(given[:1], _SPELLINGS[kind]).false_count
                and not pc.match_substring_regex(given, _SPELLINGS[kind]).false_count
            ]
        if self.values is not None:
            self.values |= dict.fromkeys(cells.drop_null().unique()[:_MOST_VALUES].to_pylist())
            self.values = self.values if len(self.values) < _MOST_VALUES else None


class Spool:
    """Takes columns of texts, whose names may vary."""

    def __init__(self, names: Iterable[str], as_text: Collection[str]) -> None:
        self.kinds = {name: Kind([]) if name in as_text else Kind() for name in names}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, columns: Mapping[str, pa.Array]) -> None:
        for name, cells in columns.items():
            self.kinds.setdefault(name, Kind()).add(cells)
        if len(self.kinds) > MAX_COLUMNS + 1:
            raise InputError(f"the rows have over {MAX_COLUMNS:,} fields; write them as .jsonl")
        batch, sink = pa.record_batch(dict(columns)), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        self._sizes.append(self._file.write(sink.getvalue()))

    def batches(self) -> Iterator[Batch]:
        self._file.seek(0)
        for size in self._sizes:
            batch = pa.ipc.open_stream(self._file.read(size)).read_next_batch()
            yield Batch(dict(zip(batch.schema.names, batch.columns, strict=True)), len(batch))

    def schema(self, names: list[str]) -> pa.Schema:
        kinds = (self.kinds.get(name) or Kind([]) for name in names)
        return pa.schema(zip(names, (kind.type for kind in kinds), strict=True))

    def typed(self, batch: Batch, names: list[str]) -> pa.Table:
        schema = self.schema(names)
        columns = (batch.column(name).cast(pa.string()) for name in names)
        return pa.table(
            [
                cells if kind == pa.string() else without_missing(cells).cast(kind)
                for cells, kind in zip(columns, schema.types, strict=True)
            ],
            schema=schema,
        )


def without_missing(cells: pa.Array) -> pa.Array:
    """Null in the place of each word for a missing value."""
    return pc.if_else(pc.is_in(cells, _MISSING), None, cells)
