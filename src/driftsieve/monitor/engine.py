"""The path of one block: score, predict, raise alarms, judge, then let older blocks leave."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from driftsieve.learners.network import Floats, Opinion
from driftsieve.learners.renewal import renew_idle_units
from driftsieve.learners.witness import Testimony, Witness
from driftsieve.monitor.alarms import Alarms
from driftsieve.monitor.blocks import BLOCK_ROWS, Block, Flags, Stretch
from driftsieve.monitor.built_in import BuiltInModel
from driftsieve.monitor.events import Origin
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.intake import Intake, Rows
from driftsieve.monitor.judge import Judge
from driftsieve.monitor.label_noise import LabelNoise
from driftsieve.monitor.novelty import comes_in_order
from driftsieve.monitor.output import Output, Reading, Route
from driftsieve.monitor.panel import seats_for
from driftsieve.monitor.routing import Router
from driftsieve.monitor.sampling import ErrorSample
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.monitor.signals import Baseline
from driftsieve.monitor.watched_tree import WatchedTree
from driftsieve.monitor.wording import event_for
from driftsieve.streams.scaling import Scaler

VERSION_ROWS = 1000

_WARM_UP_PASSES = 3
_SETTLING_ROWS = 2000
_SETTLING_VERSION_ROWS = 200
_ORDER_CHECK_ROWS = 2000
_RENEWAL_BLOCKS = 10


class Call(NamedTuple):
    """What one call of the monitor gives the engine to read from and to write to."""

    intake: Intake
    origin: Origin
    sample: ErrorSample
    out: Output


@dataclass
class Engine:
    """The state of a monitor that has warmed up."""

    scaler: Scaler
    model: BuiltInModel
    judge: Judge
    alarms: Alarms
    witness: Witness | None = None
    router: Router = field(default_factory=Router)
    held: list[Block] = field(default_factory=list)
    """The blocks that have no route yet, oldest first."""
    settling_until: int = 0
    """Up to here a model that has just met a drift learns without delay."""
    tree: WatchedTree | None = None

    @classmethod
    def warmed_up(cls, rows: Rows, settings: MonitorSettings, call: Call) -> Self:
        """Learn from the first half of `rows`, measure habits on the second, then learn it too."""
        scaler = Scaler()
        scaler.add_inputs(rows.values, call.intake.features.is_number)
        alarms = Alarms(seats_for("errors", settings.error_detectors))
        engine = cls(scaler, BuiltInModel.untrained(rows.values.shape[1]), Judge(settings), alarms)
        parts = [rows.slice(row, row + BLOCK_ROWS) for row in range(0, len(rows), BLOCK_ROWS)]
        for _ in range(2):  # The first pass only settles the scales.
            points = [scaler.scale(part.values) for part in parts]
        if settings.learner == "tree":
            engine.tree = WatchedTree()
            parts = [engine.tree.warm_up(part, scaler.is_number) for part in parts]
        everything, half = np.concatenate(points), len(parts) // 2
        for index in _WARM_UP_PASSES * list(range(half)):
            engine.model.learn(points[index], parts[index].labels)
        engine.model.publish(everything)
        blocks = [engine._assess(*pair) for pair in zip(parts, points, strict=True)]
        engine._call_witness(blocks[:half], blocks[half:])
        for block in blocks[half:]:
            engine.judge.trust(block)
        engine.judge.habits.noise = LabelNoise.of(blocks[half:])
        for block in _WARM_UP_PASSES * blocks:
            engine.model.learn(block.points, block.labels)
        engine.model.publish(everything)
        engine.alarms.learn_records(everything, rows.labels)
        engine.judge.start_at(len(rows))
        call.out.routes.append(Route(0, len(rows)))
        return engine

    @property
    def label_noise(self) -> float:
        recent = self.judge.habits.noise.recent
        return recent if recent < 1 else 1.0

    def advance(self, parts: Iterable[Rows], call: Call) -> None:
        """Take in the next blocks."""
        # No verdict waits for the detectors on errors, so they take many blocks at a time.
        unwatched: list[tuple[int, np.ndarray]] = []
        for rows in parts:
            if rows.values.shape[1] > len(self.scaler.scales):
                self.scaler.add_inputs(rows.values, call.intake.features.is_number)
            if len(rows.redeployed) and rows.redeployed.any():
                self._watch_errors(unwatched, call)
                rows = self._redeploy(rows)
            if self.tree:
                rows = self.tree.marked(rows, self.scaler.is_number)
            block = self._step(rows, call)
            unwatched.append(
                (block.start, rows.user_wrong if len(rows.user_wrong) else block.built_in.doubts)
            )
        self._watch_errors(unwatched, call)

    def _step(self, rows: Rows, call: Call) -> Block:
        judge, model = self.judge, self.model
        block = self._assess(rows, self.scaler.scale(rows.values))
        now = block.stop
        self.held.append(block)
        if judge.settings.epsilon_of == "user":
            call.sample.add_users(rows)
        elif call.sample.per_thousand:
            call.sample.add(block, model.published)
        moved = self.alarms.watch_records(call.origin, block.start, block.points, block.labels)
        call.out.events += moved
        call.out.readings.append(self._reading(block, is_of_user=len(rows.user_wrong) > 0))

        if findings := judge.hear(self.held, model, self.scaler, bool(moved)):
            self._announce(findings, call)
        if judge.is_alarmed:
            self.scaler.disregard_last()
        is_retrained = model.learned_until == now
        if findings and findings[-1].kind is Kind.OUT_OF_RANGE:
            self.scaler.restart(list(findings[-1].inputs), rows.values)
        elif is_retrained:  # Rows that are out of range would make good units look idle.
            self._renew()
        if is_retrained:
            self.settling_until = now + _SETTLING_ROWS * (3 if judge.campaigns else 1)
        is_settling = now <= self.settling_until and not judge.inquiry
        # Random flips do a new concept less harm than the loss of its hard rows to the quarantine.
        if is_settling and all(each.lens.is_everyone for each in judge.campaigns):
            for later in self.held:
                self._teach(later, None)
        self._release(judge.doubts_from(now), call.out)
        if is_retrained or now % (_SETTLING_VERSION_ROWS if is_settling else VERSION_ROWS) == 0:
            model.publish(Stretch(self.held[-3:]).points)
        if now % _ORDER_CHECK_ROWS == 0 and not (self.witness or judge.inquiry):
            self._call_witness(judge.habits.sample, self.held)
            if self.witness:
                for later in self.held:
                    judge.habits.learn_testimony(later)
        return block

    def take_settings(self, settings: MonitorSettings) -> None:
        """Carry on under settings that give the same verdicts."""
        self.judge.settings = settings
        self.alarms.on_errors = seats_for("errors", settings.error_detectors, self.alarms.on_errors)

    def finish(self, call: Call) -> None:
        """Close an open warning, and route every row that still waits."""
        if self.held:
            self._announce(self.judge.finish(self.held), call)
            self._release(self.held[-1].stop, call.out)

    def _assess(self, rows: Rows, points: Floats) -> Block:
        labels, errors, predictions = rows.labels.copy(), 0, 0
        if len(rows.user_wrong):
            errors = int(np.count_nonzero(rows.user_wrong == 1))
            predictions = int(np.count_nonzero(rows.user_wrong == 0)) + errors
        opinion = self._admitted(self.model.published.network.assess(points, labels))
        testimony = self._hear(points, labels) if self.witness else None
        return Block(
            rows.start, points, labels, rows.sources, opinion, testimony, errors, predictions
        )

    def _hear(self, points: Floats, labels: np.ndarray) -> Testimony | None:
        if self.witness is None:
            return None
        heard = self.witness.hear(points, labels, self.scaler.is_number)
        return Testimony(self._admitted(heard.live), self._admitted(heard.lagging))

    def _renew(self) -> None:
        """Give the networks back the room that earlier concepts have cost them."""
        rows, learner = Stretch(self.held[-_RENEWAL_BLOCKS:]), self.model.learner
        renew_idle_units(learner.stepping, learner.average, rows.points, rows.labels, rows.stop)
        if self.witness:
            self.witness.renew(rows.points, rows.labels, self.scaler.is_number, rows.stop)

    def _admitted(self, opinion: Opinion) -> Opinion:
        if "distance" not in self.judge.settings.without:
            return opinion
        errors = opinion.errors
        return Opinion(opinion.classes, np.ceil(opinion.doubts), errors, errors, errors)

    def _call_witness(self, lessons: list[Block], blocks: list[Block]) -> None:
        """If records come in order, train a witness on `lessons` and hear it on `blocks`."""
        if "witness" in self.judge.settings.without or not lessons:
            return
        for stretch in (Stretch(blocks), Stretch(lessons)):  # Both, so that no burst can decide.
            if not comes_in_order(stretch.points, stretch.labels):
                return
        self.witness = Witness.untrained(lessons[0].points.shape[1])
        for block in _WARM_UP_PASSES * lessons:
            self._hear(block.points, block.labels)
        self.witness.catch_up()
        for block in blocks:
            block.testimony = self._hear(block.points, block.labels)
        self.judge.suspicion.forget_groups()

    def _redeploy(self, rows: Rows) -> Rows:
        """Forget the errors of the user's earlier model, up to its last row in this block."""
        for block in self.held:
            block.user_errors = block.user_predictions = 0
        self.judge.habits.user_errors = Baseline()
        self.judge.suspicion.user_errors.clear(rows.start)
        self.alarms.on_errors = seats_for("errors", self.judge.settings.error_detectors)
        is_earlier = np.arange(len(rows)) < np.flatnonzero(rows.redeployed)[-1]
        return replace(rows, user_wrong=np.where(is_earlier, np.nan, rows.user_wrong))

    def _watch_errors(self, unwatched: list[tuple[int, np.ndarray]], call: Call) -> None:
        """Empty a list of blocks' starts and errors. Any value above 0 is one; NaN is unknown."""
        if not unwatched:
            return
        start, errors = unwatched[0][0], np.concatenate([each for _, each in unwatched])
        unwatched.clear()
        if alarms := self.alarms.watch_errors(call.origin, start, np.ceil(errors, dtype=float)):
            events, position = call.out.events, attrgetter("position")
            first = bisect_left(events, start, key=position)
            events[first:] = sorted(alarms + events[first:], key=position)

    def _reading(self, block: Block, *, is_of_user: bool) -> Reading:
        if is_of_user:
            error_rate = block.user_errors / (block.user_predictions or np.nan)
        else:
            error_rate = block.built_in.errors / block.rows
        return Reading(
            block.stop - 1, error_rate, self.alarms.reconstruction_error, self.label_noise
        )

    def _announce(self, findings: list[Finding], call: Call) -> None:
        for finding in findings:
            event = event_for(finding, call.origin, self.held[-1].stop - 1, call.intake)
            call.out.events.append(event)
            self.router.note(finding, event.id)

    def _release(self, position: int, out: Output) -> None:
        """Route the blocks before `position`, and learn from their clean rows."""
        while self.held and self.held[0].stop <= position:
            block = self.held.pop(0)
            self.judge.trust(block)
            clean = self.router.route(block, out.routes)
            self._teach(block, clean)
            if self.tree:
                self.tree.learn_oldest(block.labels, slice(None) if clean is None else clean)

    def _teach(self, block: Block, rows: Flags | None) -> None:
        """Learn these rows of a block, or all, unless the model has passed it."""
        if block.start >= self.model.learned_until:
            points, labels = block.points, block.labels
            if rows is not None:
                points, labels = points[rows], labels[rows]
            self.model.learn(points, labels, self.judge.habits.noise.allowance)
            self.model.learned_until = block.stop
