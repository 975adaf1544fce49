"""Scores a method's calls against a scenario's truth."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from driftsieve.evaluation.scenario import Scenario

DRIFT_WINDOW = 3000
ATTACK_WINDOW = 1500


class Call(NamedTuple):
    """A method's claim. A classic detector only ever says `drift`."""

    position: int
    type: str
    attack: str | None = None
    sources: tuple[str, ...] = ()


@dataclass
class Score:
    """Sums that can be added over scenarios, and the delays of the drifts that were caught."""

    sums: Counter[str] = field(default_factory=Counter)
    warning_delays: list[int] = field(default_factory=list)
    verdict_delays: list[int] = field(default_factory=list)

    def add(self, other: "Score") -> "Score":
        self.sums.update(other.sums)
        self.warning_delays += other.warning_delays
        self.verdict_delays += other.verdict_delays
        return self


def catches(alarms: Sequence[int], drifts: Sequence[int], width: int) -> Iterator[tuple[int, int]]:
    """The start of each drift that has an alarm within 3,000 rows of its end, and the first."""
    for start in drifts:
        if caught := [alarm for alarm in alarms if start <= alarm < start + width + DRIFT_WINDOW]:
            yield start, caught[0]


def score_calls(calls: Sequence[Call], scenario: Scenario) -> Score:
    """A `drift` that is not among the `catches` is false.

    An attack is named by a `poisoning` between its start and 1,500 rows after its end, if the
    first such verdict has the right kind. Any other `poisoning` is false.
    """
    score = Score(Counter(rows=len(scenario.records), runs=1))
    sums = score.sums
    alarms = [call.position for call in calls if call.type == "drift"]
    for start, caught in catches(alarms, scenario.drifts, scenario.drift_width):
        window = range(start, caught + 1)
        warnings = [c.position for c in calls if c.type == "warning" and c.position in window]
        score.verdict_delays.append(caught - start + 1)
        score.warning_delays.append(max(warnings, default=caught) - start + 1)
    sums.update(drifts=len(scenario.drifts), caught=len(score.verdict_delays))
    sums["false_drifts"] = len(alarms) - sums["caught"]

    unexplained = {call for call in calls if call.type == "poisoning"}
    for attack in scenario.attacks:
        window = range(attack.start, attack.stop + ATTACK_WINDOW)
        naming = [call for call in calls if call.type == "poisoning" and call.position in window]
        unexplained -= set(naming[:1])
        sums.update(attacks=1, named=int(bool(naming) and naming[0].attack == attack.kind))
        if attack.source is not None:
            blamed = {source for call in naming for source in call.sources}
            sums.update(source_attacks=1, sources_named=int(blamed == {attack.source}))
    sums["false_poisonings"] = len(unexplained)
    sums["undecided"] = sum(call.type == "undecided" for call in calls)
    return score
