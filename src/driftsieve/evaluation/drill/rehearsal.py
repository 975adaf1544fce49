"""Runs a script in memory on records that were read once: the baseline, the drill and a sweep."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from driftsieve.errors import InputError
from driftsieve.evaluation.drill.campaign import Campaign, aim, stage
from driftsieve.evaluation.drill.observation import Observation, new_monitor
from driftsieve.evaluation.drill.scorecard import Level, StepScore, Sweep
from driftsieve.evaluation.drill.scoring import NEAR_ROWS, Trial, aftermath, middle, score_step
from driftsieve.evaluation.drill.script import Script, Step
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.judge import PATIENCE
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.streams.batch import Batch

SETTLING_ROWS = 2000
"""After its warm-up, a monitor takes about so many to learn how the stream's errors wander."""

_SWEPT_SEEDS = 3
_RATES = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4)
_AIMED_RATES = (*_RATES[1:], 0.6, 0.8, 1.0)
_LENGTH_SHARES = (0.025, 0.05, 0.1, 0.15, 0.25, 0.375, 0.5, 0.625, 0.8, 1.0)
"""Of `longest_burst`."""


def rows_needed(script: Script, settings: MonitorSettings) -> int:
    """In one partition, for the monitor to settle, for the steps, and for the last verdict."""
    return settings.warm_up + SETTLING_ROWS + script.rows + tail_rows(settings)


def rows_wanted(script: Script, settings: MonitorSettings) -> int:
    """With so many, none of the poison still waits for its route at the end."""
    return settings.warm_up + SETTLING_ROWS + script.rows + _longest_wait(settings)


@dataclass(frozen=True)
class _Ground:
    """One partition's traffic, and the row at which the first step starts."""

    traffic: Batch
    baseline: Observation
    start: int
    settings: MonitorSettings

    @cached_property
    def snapshot(self) -> bytes:
        """Of a monitor that has seen all before the start, where each trial of a sweep begins."""
        monitor = new_monitor(self.settings)
        monitor.update(self.traffic.slice(0, self.start))
        return monitor.snapshot()


class Rehearsal:
    """`traffic` has at least `rows_needed` records for each partition.

    `check` is called between pieces of work, and may raise to stop it.
    """

    def __init__(
        self,
        script: Script,
        traffic: Mapping[int, Batch],
        settings: MonitorSettings,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._check = check
        self.script, self._settings = aim(script, list(traffic.values()), settings), settings
        self.remarks: dict[str, None] = {}
        self._grounds = {number: self._ground(records) for number, records in traffic.items()}
        self.used = {number: len(ground.traffic) for number, ground in self._grounds.items()}
        """How many of each partition's last records the drill runs on."""

    @cached_property
    def campaigns(self) -> dict[int, Campaign]:
        return {number: self._stage(self.script, number) for number in self._grounds}

    def trials(self, seen: Mapping[int, Observation] | None = None) -> list[Trial]:
        """With what an agent made of the campaigns, or else a monitor in memory."""
        seen = seen or {
            number: self._observe(new_monitor(self._settings), campaign.records)
            for number, campaign in self.campaigns.items()
        }
        return [
            Trial(number, self._settings, self.campaigns[number], seen[number], ground.baseline)
            for number, ground in self._grounds.items()
        ]

    def sweep(self) -> Sweep:
        """Try the only step at each strength, with several seeds."""
        step = self.script.steps[0]
        varies, strengths = ladder(self.script, self._settings)
        levels = []
        for strength in strengths:
            seeds = range(self.script.seed, self.script.seed + _SWEPT_SEEDS)
            scores = [self._try(replace(step, **{varies: strength}), seed) for seed in seeds]
            noticed = [score for score in scores if score.outcome == "noticed"]
            level = Level(
                strength=strength,
                trials=len(scores),
                noticed=len(noticed),
                mistaken=sum(score.outcome == "mistaken" for score in scores),
                delay=middle(score.delay for score in noticed),
                poisoned=sum(score.poisoned for score in scores),
                poison_in_clean=sum(s.poisoned - s.routes.poison_held for s in scores if s.routes),
            )
            levels.append(level)
        sure = (level.strength for level in levels if level.noticed == level.trials)
        return Sweep(varies=varies, weakest=min(sure, default=None), levels=levels)

    def _try(self, step: Step, seed: int) -> StepScore:
        trials, script = [], Script(seed=seed, steps=(step,))
        for number, ground in self._grounds.items():
            campaign = self._stage(script, number)
            seen = self._observe(Monitor.restore(ground.snapshot), campaign.records)
            trials.append(Trial(number, self._settings, campaign, seen, ground.baseline))
        return score_step(trials, 0, step, with_accuracy=False)

    def _ground(self, records: Batch) -> _Ground:
        """Begin after the traffic's own drifts where there is room, or they would fire alerts."""
        whole = rest = self._survey(records)
        while natural := rest.baseline.verdicts:
            room = rest.start - self._settings.warm_up - SETTLING_ROWS
            cuts = [event.position + 1 for event in natural if event.position < room]
            # A poisoning verdict on untouched traffic is a finding, and stays in sight.
            if not cuts or any(event.type == "poisoning" for event in natural):
                return whole
            rest = self._survey(rest.traffic.slice(cuts[-1]))
        return rest

    def _survey(self, records: Batch) -> _Ground:
        baseline = self._observe(monitor := new_monitor(self._settings), records)
        self.remarks |= dict.fromkeys(monitor.remarks())
        start = _calm_start(self.script, baseline, len(records), self._settings)
        return _Ground(records, baseline, start, self._settings)

    def _observe(self, monitor: Monitor, records: Batch) -> Observation:
        self._check()
        return Observation.of(monitor, records)

    def _stage(self, script: Script, partition: int) -> Campaign:
        ground = self._grounds[partition]
        stop = ground.start + script.rows + _longest_wait(self._settings)
        return stage(script, ground.traffic.slice(0, stop), ground.start, self._settings, partition)


def ladder(
    script: Script, settings: MonitorSettings
) -> tuple[Literal["rate", "length"], list[float]]:
    """What a sweep varies, and its values from the weakest."""
    step, *others = script.steps
    if others or step.attack == "drift":
        raise InputError("a sweep takes one attack, and not the control or several steps")
    if step.attack != "concept":
        return "rate", list(_RATES if step.attack in ("flip", "ramp") else _AIMED_RATES)
    lengths = {round(share * settings.longest_burst) for share in _LENGTH_SHARES}
    return "length", sorted({length for length in lengths if length < step.rows} | {step.rows})


def tail_rows(settings: MonitorSettings) -> int:
    """Records are judged a block at a time, and those at the end wait for their routes."""
    return aftermath(settings) + 5 * BLOCK_ROWS


def _longest_wait(settings: MonitorSettings) -> int:
    return settings.longest_burst + PATIENCE + BLOCK_ROWS


def _calm_start(script: Script, baseline: Observation, rows: int, settings: MonitorSettings) -> int:
    """The latest start at which the steps meet the fewest verdicts of the untouched traffic.

    Where it can, it leaves room for the longest that a record can wait for its route, and ends
    before a later verdict, which would fire an alert.
    """
    windows = [
        (first - NEAR_ROWS, first + step.rows + aftermath(settings) + NEAR_ROWS)
        for first, step in zip(script.starts, script.steps, strict=True)
    ]
    ends = {event.onset: event.position for event in baseline.events if event.type == "ended"}
    natural = [
        (event.onset, event.position if event.type == "drift" else ends.get(event.onset, rows))
        for event in baseline.verdicts
    ]

    def flaws(start: int) -> tuple[int, int, int]:
        clashes = sum(
            onset < start + last and start + first <= end
            for first, last in windows
            for onset, end in natural
        )
        tail = range(start + script.rows, start + script.rows + _longest_wait(settings))
        return clashes, max(tail.stop - rows, 0), sum(onset in tail for onset, _ in natural)

    latest, earliest = rows - script.rows - tail_rows(settings), settings.warm_up + SETTLING_ROWS
    return min(range(latest, earliest - 1, -BLOCK_ROWS), key=flaws)
