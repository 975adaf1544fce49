"""Makes altered copies of a topic's records, in the topic's own format and schema.

Every new value is taken from another of its records, so it has a type that the schema allows.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from driftsieve.errors import InputError
from driftsieve.topics.arrow_records import arrow_message, parse_arrow
from driftsieve.topics.formats import Format
from driftsieve.topics.json_records import parse_json
from driftsieve.topics.reader import Record

if TYPE_CHECKING:
    from driftsieve.topics.registry import Schemas


class Origin(NamedTuple):
    """Where a row came from. Only an Arrow message has more than one."""

    record: Record
    row: int = 0


class Copy(NamedTuple):
    original: Origin
    donors: Mapping[str, Origin]
    """By path, the rows whose values it gets."""


class Forged(NamedTuple):
    original: Record
    value: bytes
    rows: int


class Forger:
    def __init__(self, kind: Format, schemas: "Schemas | None") -> None:
        self._kind, self._schemas = kind, schemas

    def forge(self, copies: Sequence[Copy]) -> Iterator[Forged]:
        """The messages that hold these rows and no others, in order."""
        for _, alike in groupby(copies, lambda copy: copy.original.record.offset):
            group = list(alike)
            record = group[0].original.record
            try:
                if self._kind == "arrow":
                    yield Forged(record, _arrow_copies(group), len(group))
                else:
                    yield from (Forged(record, self._copy(copy), 1) for copy in group)
            except InputError:
                raise
            except Exception as error:  # The encoders raise whatever they stumble over.
                raise InputError(
                    f"cannot alter the record at offset {record.offset} within its schema "
                    f"({type(error).__name__}: {error})"
                ) from error

    def _copy(self, copy: Copy) -> bytes:
        record = copy.original.record
        tree = self._tree(record)
        for path, donor in copy.donors.items():
            _graft(tree, self._tree(donor.record), path)
        if self._schemas is None:
            return msgspec.json.encode(tree)
        codec, body = self._schemas.codec(record, self._kind)
        return (record.value or b"").removesuffix(body) + codec.dump(tree)

    def _tree(self, record: Record) -> Any:
        if self._schemas is None:
            return parse_json(record.value or b"")
        codec, body = self._schemas.codec(record, self._kind)
        return codec.load(body)


def _arrow_copies(copies: list[Copy]) -> bytes:
    """Only the columns that change leave Arrow, so the others keep every type exactly."""
    tables: dict[int, Any] = {}
    paths = {path for copy in copies for path in copy.donors}

    def tree(origin: Origin) -> dict[str, Any]:
        if (offset := origin.record.offset) not in tables:
            table, _ = parse_arrow(origin.record.value or b"")
            changed = [n for n in table.column_names if any(_is_within(p, n) for p in paths)]
            tables[offset] = table.select(changed)
        rows = tables[offset].slice(origin.row, 1).to_pylist(maps_as_pydicts="lossy")
        return dict(rows[0]) if rows else {}

    trees = [tree(copy.original) for copy in copies]
    for altered, copy in zip(trees, copies, strict=True):
        for path, donor in copy.donors.items():
            _graft(altered, tree(donor), path)
    columns = {name: [each[name] for each in trees] for name in trees[0]}
    value = copies[0].original.record.value or b""
    return arrow_message(value, [copy.original.row for copy in copies], columns)


def _graft(tree: Any, donor: Any, path: str) -> None:
    """A field that either record lacks stays as it is."""
    if (place := _locate(tree, path)) and (given := _locate(donor, path)):
        place[0][place[1]] = given[0][given[1]]


def _locate(tree: Any, path: str) -> tuple[Any, Any] | None:
    """The dict or list that holds a path's value, and its key there. A key may contain dots."""
    keys = list(tree) if type(tree) is dict else range(len(tree)) if type(tree) is list else ()
    # Of two keys that spell one path, the decoder keeps the last.
    for key in reversed(keys):
        if path == str(key):
            return tree, key
        if _is_within(path, str(key)) and (found := _locate(tree[key], path[len(str(key)) + 1 :])):
            return found
    return None


def _is_within(path: str, name: str) -> bool:
    return f"{path}.".startswith(f"{name}.")
