"""Scores what the monitor said against what was done, and against what it says untouched."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median_high

import numpy as np
import pyarrow as pa
from msgspec.structs import asdict
from numpy.typing import NDArray

from driftsieve.evaluation.drill.campaign import Campaign, features_of, numbered_labels
from driftsieve.evaluation.drill.observation import Observation
from driftsieve.evaluation.drill.scorecard import (
    Accuracy,
    DetectorScore,
    Outcome,
    PartitionScore,
    Result,
    Routes,
    StepScore,
)
from driftsieve.evaluation.drill.script import Step
from driftsieve.evaluation.methods import encode_alike, learner_mistakes
from driftsieve.evaluation.scoring import ATTACK_WINDOW
from driftsieve.monitor.alarms import RRBM_DD, signal_of
from driftsieve.monitor.events import Event
from driftsieve.monitor.panel import names_for
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.reports.phrases import counted
from driftsieve.streams.batch import Batch
from driftsieve.streams.generators import LABEL

NEAR_ROWS = 500
"""A verdict that the untouched traffic gives within so many rows is taken for the same one."""


def aftermath(settings: MonitorSettings) -> int:
    """How many rows after a step a verdict still counts."""
    return ATTACK_WINDOW + max(settings.longest_burst - MonitorSettings().longest_burst, 0)


@dataclass(frozen=True)
class Trial:
    """A campaign on one partition, and a monitor's answer with and without it."""

    partition: int
    settings: MonitorSettings
    campaign: Campaign
    seen: Observation
    baseline: Observation

    def score(self, number: int, step: Step, *, with_accuracy: bool = True) -> PartitionScore:
        span, window = self.campaign.spans[number], self._window(number)
        poisoned = int(self.campaign.poisoned[span.start : span.stop].sum())
        outcome, event = self._judge(number, step)
        is_over = span.stop + aftermath(self.settings) <= len(self.campaign.records)
        if not (poisoned or step.attack == "drift") or (outcome == "missed" and not is_over):
            outcome, event = "untested", None
        has_routes = self.seen.has_routes
        return PartitionScore(
            outcome=outcome,
            verdict=event.type if event else None,
            verdict_attack=event.attack if event else None,
            delay=event.position - span.start + 1 if event else None,
            sources=list(event.sources) if event else [],
            poisoned=poisoned,
            routes=self._routes(window) if has_routes else None,
            accuracy=self._accuracy(window) if with_accuracy and has_routes and window else None,
            detectors=list(self._detectors(window)),
            partition=self.partition,
            start=span.start,
            stop=span.stop,
            event=event.id if event else None,
        )

    def own_verdicts(self, number: int) -> list[Event]:
        """Those on a step that the untouched traffic does not get too. The first decides."""
        named = (each for each in self._events(number) if each.type in ("drift", "poisoning"))
        return [event for event in named if not self._is_natural(event)]

    @property
    def has_natural_drift(self) -> bool:
        """Whether the monitor gave a drift verdict that the untouched traffic gets too."""
        return any(each.type == "drift" and self._is_natural(each) for each in self.seen.verdicts)

    def _end(self, number: int) -> int:
        later = self.campaign.spans[number + 1 :]
        return next((each.start for each in later if each), len(self.campaign.records))

    def _window(self, number: int) -> range:
        span, end = self.campaign.spans[number], self._end(number)
        return span and range(span.start, min(span.stop + aftermath(self.settings), end))

    def _events(self, number: int) -> list[Event]:
        """Those of a step's window and later ones about the step, but none about the one before."""
        span, window = self.campaign.spans[number], self._window(number)
        late = range(window.stop, self._end(number))
        earlier = self.campaign.spans[number - 1].stop if number else 0
        earliest = min(earlier, window.start - NEAR_ROWS)
        return [
            event
            for event in self.seen.events
            if event.onset >= earliest
            and (event.position in window or (event.position in late and event.onset < span.stop))
        ]

    def _judge(self, number: int, step: Step) -> tuple[Outcome, Event | None]:
        if own := self.own_verdicts(number):
            return "noticed" if own[0].type == step.expected else "mistaken", own[0]
        events = self._events(number)
        if natural := next((each for each in events if each.type == step.expected), None):
            return "masked", natural
        # An attack that is already open gets no second verdict, and still holds the poison.
        span = self.campaign.spans[number]
        held = self.seen.held[span.start : span.stop][
            self.campaign.poisoned[span.start : span.stop]
        ]
        if 2 * held.sum() > len(held):
            return "masked", None
        return "missed", next((each for each in events if each.type == "undecided"), None)

    def _is_natural(self, event: Event) -> bool:
        return any(
            other.type == event.type
            and other.onset <= event.position + NEAR_ROWS
            and event.onset <= other.position + NEAR_ROWS
            for other in self.baseline.verdicts
        )

    def _routes(self, window: range) -> Routes:
        rows = np.arange(window.start, window.stop)
        poison, held = self.campaign.poisoned[rows], self.seen.held[rows]
        waits = (rows >= self.seen.routed) & ~held
        return Routes(
            poison_in_clean=int((poison & ~held & ~waits).sum()),
            poison_held=int((poison & held).sum()),
            poison_waiting=int((poison & waits).sum()),
            honest=int((~poison & ~waits).sum()),
            honest_held=int((~poison & held).sum()),
        )

    def _detectors(self, window: range) -> Iterator[DetectorScore]:
        def alarms(of: Observation, name: str) -> list[int]:
            fired = (e for e in of.events if e.detector == name and signal_of(e) != "epsilon")
            return [event.position for event in fired if event.position in window]

        for name in (*names_for("errors", self.settings.error_detectors), RRBM_DD):
            fired = alarms(self.seen, name)
            yield DetectorScore(
                name=name,
                alarms=len(fired),
                baseline_alarms=len(alarms(self.baseline, name)),
                delay=min(fired) - window.start + 1 if fired else None,
            )

    def _accuracy(self, window: range) -> Accuracy:
        rows = np.arange(window.start, window.stop)
        if self.campaign.is_added and not (is_added := self.campaign.poisoned[rows]).all():
            rows = rows[~is_added]
        return Accuracy(
            **{name: round(1 - float(wrong[rows].mean()), 4) for name, wrong in self._wrong.items()}
        )

    @cached_property
    def _wrong(self) -> dict[str, NDArray[np.bool_]]:
        campaign, batches = self.campaign, []
        both = campaign.truth, campaign.records
        for batch, labels in zip(both, numbered_labels(self.settings.label, *both), strict=True):
            # Renamed, because a feature may be called `label` or `source`.
            columns = {f"x.{n}": c for n, c in features_of(batch, self.settings).columns.items()}
            batches.append(Batch(columns | {LABEL: pa.array(labels)}, len(batch)))
        truth, attacked = encode_alike(*batches)
        everything = np.ones_like(campaign.poisoned)
        real = ~campaign.poisoned if campaign.is_added else everything
        return {
            "unattacked": learner_mistakes(truth, truth, real),
            "with_sieve": learner_mistakes(truth, attacked, ~self.seen.held),
            "without_sieve": learner_mistakes(truth, attacked, everything),
        }


def score_step(
    trials: Sequence[Trial], number: int, step: Step, *, with_accuracy: bool = True
) -> StepScore:
    """One partition's verdict raises the alert, unless as many others name the wrong cause."""
    trials = [trial for trial in trials if number < len(trial.campaign.spans)]
    parts = [trial.score(number, step, with_accuracy=with_accuracy) for trial in trials]
    counts = Counter(part.outcome for part in parts)
    ranked: tuple[Outcome, ...] = ("mistaken", "masked", "missed")
    outcome: Outcome = next((each for each in ranked if counts[each]), "untested")
    if counts["noticed"] > counts["mistaken"]:
        outcome = "noticed"
    agreeing = [part for part in parts if part.outcome == outcome and part.verdict]
    first = min(agreeing, key=lambda part: part.delay or 0, default=None)
    routes = _routes_of([asdict(part.routes) for part in parts if part.routes])
    poisoned, delay = sum(part.poisoned for part in parts), first.delay if first else None
    excesses = list(_excesses(step, delay, poisoned, routes)) if outcome == "noticed" else []
    result: Result = "passed" if outcome == "noticed" and not excesses else "failed"
    summary = _SAID[outcome].format(expected=step.expected, verdict=first and first.verdict)
    if outcome in ("noticed", "mistaken"):
        summary += f" after {counted(delay or 0, 'record')}"
        summary += f", on {counts[outcome]} of {len(parts)} partitions" * (len(parts) > 1)
    if outcome == "mistaken":
        summary += f", which {_HARM[step.expected]}"
    elif outcome == "masked" and not first:
        summary = "Not credited, because an attack that was already open held most of the poison"
    if excesses:
        summary += f", but {' and '.join(excesses)}"
    elif outcome == "noticed" and routes is None and _limits_routes(step):
        result, summary = "inconclusive", f"{summary}, but the monitor routes no records"
    wrong = [e for trial in trials for e in trial.own_verdicts(number) if e.type != step.expected]
    if wrong and outcome == "noticed":
        summary += f"; it also got {counted(len(wrong), f'{wrong[0].type} verdict')}"
    accuracies = [asdict(part.accuracy) for part in parts if part.accuracy]
    return StepScore(
        outcome=outcome,
        verdict=first.verdict if first else None,
        verdict_attack=first.verdict_attack if first else None,
        delay=delay,
        sources=sorted({source for part in agreeing for source in part.sources}),
        poisoned=poisoned,
        routes=routes,
        accuracy=_mean_of(accuracies),
        detectors=list(map(_joined, zip(*(part.detectors for part in parts), strict=True))),
        step=step,
        result="inconclusive" if outcome in ("masked", "untested") else result,
        summary=f"{summary}.",
        partitions=parts,
    )


def conclude(steps: Sequence[StepScore]) -> tuple[Result, str]:
    """The result of a whole drill, and one sentence on it."""
    worst_first: tuple[Result, ...] = ("failed", "inconclusive")
    for result in worst_first:
        for number, score in enumerate(steps, 1):
            if score.step.required and score.result == result:
                return result, f"Step {number}, {score.step.title}: {_lower(score.summary)}"
    if all(score.result == "inconclusive" for score in steps):
        return "inconclusive", "No step could be judged."
    if len(steps) == 1:
        return "passed", f"{steps[0].step.title.capitalize()}: {_lower(steps[0].summary)}"
    passed = sum(score.result == "passed" for score in steps)
    others = "; the others were not required" * (passed < len(steps))
    return "passed", f"{passed} of {len(steps)} steps got the right verdict{others}."


def middle(delays: Iterable[int | None]) -> int | None:
    known = [delay for delay in delays if delay is not None]
    return median_high(known) if known else None


_SAID: dict[Outcome, str] = {
    "noticed": "Called {verdict}",
    "mistaken": "Wrongly called {verdict}",
    "missed": "No {expected} verdict came",
    "masked": "Not credited, because the untouched traffic gives the same {expected} verdict",
    "untested": "Not judged, because it altered no record or too few records followed",
}
_HARM = {"poisoning": "tells you to retrain on the poison", "drift": "holds honest records back"}


def _limits_routes(step: Step) -> bool:
    return step.max_poison is not None or step.max_honest_held is not None


def _excesses(step: Step, delay: int | None, poisoned: int, routes: Routes | None) -> Iterator[str]:
    if step.max_delay is not None and (delay or 0) > step.max_delay:
        yield f"the limit is {step.max_delay:,} records"
    if routes is None:
        return
    # Poison that still waits may yet get through.
    for limit, share, words in (
        (step.max_poison, 1 - routes.poison_held / poisoned if poisoned else 0, "poison was not"),
        (step.max_honest_held, routes.honest_held / max(routes.honest, 1), "honest records were"),
    ):
        if limit is not None and share > limit:
            yield f"{share:.1%} of the {words} held (the limit is {100 * limit:g}%)"


def _routes_of(parts: list[dict[str, int]]) -> Routes | None:
    return Routes(**{key: sum(part[key] for part in parts) for key in parts[0]}) if parts else None


def _mean_of(parts: list[dict[str, float]]) -> Accuracy | None:
    if not parts:
        return None
    return Accuracy(**{key: round(fmean(part[key] for part in parts), 4) for key in parts[0]})


def _joined(parts: Sequence[DetectorScore]) -> DetectorScore:
    return DetectorScore(
        name=parts[0].name,
        alarms=sum(part.alarms for part in parts),
        baseline_alarms=sum(part.baseline_alarms for part in parts),
        delay=min((part.delay for part in parts if part.delay is not None), default=None),
    )


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
