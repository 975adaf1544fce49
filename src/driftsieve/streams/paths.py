"""Chooses fields of nested records, and names each by its path: `payment.card.country`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from driftsieve.errors import InputError
from driftsieve.streams.batch import MAX_COLUMNS

Fields = dict[str, Any]

DEEPEST = 32
TOO_MANY_FIELDS = f"the record has more than {MAX_COLUMNS:,} fields"

_LONGEST_PATH = 1000
_NESTED = frozenset((dict, list))


class Branch(NamedTuple):
    """A value that holds others."""

    members: Iterable[tuple[Any, Any]]
    is_list: bool = False


def _branch_of(value: Any) -> Branch | None:
    if type(value) not in _NESTED:
        return None
    return Branch(value.items()) if type(value) is dict else Branch(enumerate(value), is_list=True)


@dataclass(frozen=True)
class Choice:
    """Of a feature and an ignored path that both cover a field, the longer one decides.

    >>> record = {"y": 1, "card": {"age": 3, "pin": 1234}, "items": [{"price": 5}]}
    >>> Choice(ignore=("card.pin",)).flat(record)
    {'y': 1, 'card.age': 3}
    >>> Choice(named=("y",), features=("items",)).flat(record)
    {'y': 1, 'items.0.price': 5}
    """

    named: tuple[str, ...] = ()
    """The fields with a part to play, such as the label, which are always kept."""
    features: tuple[str, ...] = ()
    """Each takes all that lies below it. Without any, every field outside lists is taken."""
    ignore: tuple[str, ...] = ()

    def flat(self, record: Any, branch_of: Callable[[Any], Branch | None] = _branch_of) -> Fields:
        """The chosen leaves by path. `branch_of` opens values other than dicts and lists."""
        leaves: Fields = {}
        self._gather(leaves, branch_of, branch_of(record) or Branch(()), "", not self.features, 1)
        return leaves

    def changes_nothing_in(self, records: list[Fields]) -> bool:
        """A quick test for whether `flat` would give each record back as it is."""
        if not _NESTED.isdisjoint(map(type, chain.from_iterable(map(dict.values, records)))):
            return False
        names = set(chain.from_iterable(records))
        return len(names) <= MAX_COLUMNS and len(self.flat(dict.fromkeys(names))) == len(names)

    def keeps(self, name: str) -> bool:
        """Whether a field of a flat record, or a file's column, is among the chosen."""
        return name in self.named or self._takes(name, not self.features, name)

    def _gather(
        self,
        leaves: Fields,
        branch_of: Callable[[Any], Branch | None],
        branch: Branch,
        prefix: str,
        is_taken: bool,
        depth: int,
    ) -> None:
        """No closure: one that calls itself would hold the leaves until the collector runs."""
        if depth > DEEPEST or len(prefix) > _LONGEST_PATH:
            raise InputError(
                f"the record is nested more than {DEEPEST} deep, or under a path of more than "
                f"{_LONGEST_PATH:,} characters"
            )
        for key, value in branch.members:
            path = f"{prefix}{key}"
            takes = self._takes(path, is_taken, f"{key}")
            if (inner := branch_of(value)) is not None:
                takes = takes and bool(self.features or not inner.is_list)
                if takes or path in self._on_the_way:
                    self._gather(leaves, branch_of, inner, f"{path}.", takes, depth + 1)
            elif takes or path in self.named:
                leaves[path] = value
                if len(leaves) > MAX_COLUMNS:
                    raise InputError(TOO_MANY_FIELDS)

    def _takes(self, path: str, is_taken: bool, key: str) -> bool:
        if (takes := self._rules.get(path)) is not None:
            return takes
        # A flat record may spell its paths out, as the joined topic does.
        if "." in key and path.startswith(self._prefixes):
            return self._rules[next(filter(path.startswith, self._prefixes))[:-1]]
        return is_taken

    @cached_property
    def _rules(self) -> dict[str, bool]:
        return dict.fromkeys(self.features, True) | dict.fromkeys(self.ignore, False)

    @cached_property
    def _prefixes(self) -> tuple[str, ...]:
        """The longest first."""
        return tuple(f"{path}." for path in sorted(self._rules, key=len, reverse=True))

    @cached_property
    def _on_the_way(self) -> frozenset[str]:
        paths = self.named + self.features
        return frozenset(
            path[:end] for path in paths for end, char in enumerate(path) if char == "."
        )
