"""Finds what an incident or a verdict holds in `quarantine`, and what of it is in `clean`."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field

from confluent_kafka import Message

from driftsieve.errors import InputError
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.operating.deployment import Deployment, listed
from driftsieve.operating.ids import Named, Routed, routed, rows_in
from driftsieve.operating.incidents import Fate, attacks_of, fates, latest_eras, read_incidents
from driftsieve.operating.ledger import History
from driftsieve.topics.names import Role
from driftsieve.topics.sweeps import Stretches

CLOCK_SKEW_MS = 10 * 60 * 1000
"""How far the clocks of agents and operators may differ."""

_EDGE_ROWS = 2 * BLOCK_ROWS
"""No row this far outside an attack is held by it."""


@dataclass
class Tally:
    """Rows by their verdict. First copies come in order, so one position tells repeats."""

    through: dict[str, int] = field(default_factory=dict)
    rows: Counter[str] = field(default_factory=Counter)
    offsets: dict[str, int] = field(default_factory=dict)
    """Of the last rows that were found in `quarantine`."""

    def add(self, event: str, position: int, message: Message) -> bool:
        """False if it has been counted."""
        if is_new := position > self.through.get(event, -1):
            self.through[event] = position
            self.rows[event] += rows_in(message.value())
        return is_new


class HeldRows:
    """Those that were in `quarantine` when this was made."""

    def __init__(self, deployment: Deployment, target: Named) -> None:
        self.deployment, self.target, self.topics = deployment, target, target.topics
        deployment.require(self.topics)
        self._quarantine = self.topics[Role.QUARANTINE]
        # The rights of a monitor that only watches do not let us ask after the topic.
        is_watcher = (watch := deployment.watch(self.topics)) and watch.watch_only
        if self._quarantine not in deployment.sizes and (
            is_watcher or not deployment.has(self._quarantine)
        ):
            raise InputError(f"{self.topics.monitor} only watches, and has quarantined no rows")
        deployment.has(self.topics[Role.RELEASES])  # If it were hidden, no row would seem released.
        self.attacks = {attack.id: attack for attack in self._attacks()}
        self.partitions = sorted({attack.partition for attack in self.attacks.values()})
        self.fates, is_trimmed = fates(deployment, self.topics, self.attacks)
        if not (self.fates or is_trimmed):
            raise InputError(f"{self.topics.monitor} has given no verdict {min(self.attacks)}")
        # Asked before the extents, so that a row that is routed in between is not overlooked.
        self.unsettled = self._unsettled()
        """The partitions in which rows of an attack that has ended may still await their route."""
        self.has_shown_rows = False
        """Whether a search has met any of them, released or not."""
        self.drilled = Tally()
        """The rows seen so far that a drill injected. They are poison, and are never released."""
        self.since = None
        """No row was quarantined before this time."""
        if len(self.fates) == len(self.attacks):
            self.since = min(fate.written for fate in self.fates.values()) - CLOCK_SKEW_MS
        self._retained = deployment.extents(self._quarantine, self.partitions)
        self._stretches = deployment.between(self._retained, self.since, None)

    def open_partitions(self) -> list[int]:
        """Where the attack is not known to be over."""
        unended = [a for a in self.attacks.values() if not _end_of(self.fates.get(a.id))]
        eras = latest_eras(self.deployment, self.topics, [a.partition for a in unended])
        return sorted({a.partition for a in unended if a.era >= eras.get(a.partition, 0)})

    def trimmed_partitions(self, through: Mapping[str, int]) -> list[int]:
        """Where retention may have deleted rows that were not released."""
        cut = {place: each for place, each in self._retained.items() if each.start}
        oldest = {
            message.partition(): (row.era, row.position)
            for message in self.deployment.sweeper.messages({p: s[:1] for p, s in cut.items()})
            if (row := routed(message))
        }
        found = set()
        for name, attack in self.attacks.items():
            fate = self.fates.get(name)
            first = through.get(name, fate.verdict.onset - _EDGE_ROWS if fate else 0)
            kept_from = oldest.get(attack.partition)
            is_cut = (self._quarantine, attack.partition) in cut
            if is_cut and (kept_from is None or kept_from > (attack.era, first)):
                found.add(attack.partition)
        return sorted(found)

    def skip_released(self, history: History) -> None:
        """Search on from a released row, if it is still there: the topic may be a new one."""
        noted = {
            (self._quarantine, attack.partition): history.quarantine_offsets[name]
            for name, attack in self.attacks.items()
            if name in history.quarantine_offsets
        }
        probes = {p: range(at, at + 1) for p, at in noted.items() if at in self._stretches[p]}
        for message in self.deployment.sweeper.messages(probes):
            row, place = routed(message), (self._quarantine, message.partition() or 0)
            if (
                row
                and row.event in self.attacks
                and row.position <= history.through.get(row.event, -1)
            ):
                self._stretches[place] = range(noted[place], self._stretches[place].stop)

    def unreleased(self, tally: Tally) -> Generator[list[Message], None, None]:
        """Each message past the tally once, in its partition's order, counted as it is yielded."""
        sweeper, attacks, lasts = self.deployment.sweeper, self.attacks, self._last_rows()
        for chunk in sweeper.sweep(self._stretches):
            found = []
            for place, messages in chunk.items():
                row = None
                for message in messages:
                    row = routed(message)
                    if row and row.event in attacks:
                        if row.is_drill:
                            self.drilled.add(row.event, row.position, message)
                            continue
                        self.has_shown_rows = True
                        if tally.add(row.event, row.position, message):
                            tally.offsets[row.event] = message.offset() or 0
                            found.append(message)
                if row and (last := lasts.get(place[1])) and (row.era, row.position) > last:
                    sweeper.finish(place)
            yield found

    def _attacks(self) -> list[Named]:
        target, attacks = self.target, [self.target]
        if target.is_incident:
            found, _ = read_incidents(self.deployment, self.topics, only=target.id)
            if not found:
                raise InputError(
                    f"{self.topics.monitor} has no {target.id}; if retention has deleted it, give "
                    "the id in the `driftsieve-event` header of its rows"
                )
            attacks = attacks_of(found[target.id].incident())
        if not attacks or attacks[0].type != "poisoning":
            raise InputError(f"{target.id} holds no rows: only a poisoning verdict does")
        count = self.deployment.sizes[self._quarantine]
        if strays := sorted({attack.partition for attack in attacks} - set(range(count))):
            raise InputError(f"{self._quarantine} has no partition {listed(strays)}")
        return attacks

    def _last_rows(self) -> dict[int, tuple[int, int]]:
        """An incident has one verdict in a partition. Past this era and position it has no row."""
        return {
            attack.partition: (attack.era, last + _EDGE_ROWS)
            for name, attack in self.attacks.items()
            if (last := _end_of(self.fates.get(name)))
        }

    def _unsettled(self) -> list[int]:
        commits = self.deployment.commits(self.topics.group)
        topic = self.deployment.judged_topic(self.topics, commits) or ""
        return sorted(
            end.partition
            for end in (fate.end for fate in self.fates.values() if fate.end)
            if (mark := commits.get((topic, end.partition))) and mark.oldest <= (end.offset or 0)
        )


def released_in(
    deployment: Deployment, clean: Stretches, keep: Callable[[], None]
) -> Iterator[tuple[Routed, Message]]:
    """The released rows among these. It calls `keep` as it goes."""
    for chunk in deployment.sweeper.sweep(clean):
        keep()
        for messages in chunk.values():
            yield from ((row, each) for each in messages if (row := routed(each)) and row.release)


def _end_of(fate: Fate | None) -> int | None:
    """The last position of an attack that has ended."""
    return int(fate.end.evidence["last_position"]) if fate and fate.end else None
