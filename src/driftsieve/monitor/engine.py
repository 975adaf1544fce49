"""The path of one block: score, predict, raise alarms, judge, then let older blocks leave."""

from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from driftsieve.learners.network import Floats, Opinion
from driftsieve.learners.witness import Testimony, Witness
from driftsieve.monitor.alarms import Alarms
from driftsieve.monitor.blocks import BLOCK_ROWS, Block, Stretch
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
        return min(self.judge.habits.noise.recent, 1.0)

    def step(self, rows: Rows, call: Call) -> None:
        """Take in the next block."""
        self.scaler.add_inputs(rows.values, call.intake.features.is_number)
        if len(rows.redeployed) and rows.redeployed.any():
            rows = self._redeploy(rows)
        if self.tree:
            rows = self.tree.marked(rows, self.scaler.is_number)
        block = self._assess(rows, self.scaler.scale(rows.values))
        self.held.append(block)
        if self.judge.settings.epsilon_of == "user":
            call.sample.add_users(rows)
        else:
            call.sample.add(block, self.model.published)
        data_moved = self._raise_alarms(block, rows, call)

        findings = self.judge.hear(self.held, self.model, self.scaler, data_moved)
        self._announce(findings, call)
        if self.judge.is_alarmed:
            self.scaler.disregard_last()
        if findings and findings[-1].kind is Kind.OUT_OF_RANGE:
            self.scaler.restart(list(findings[-1].inputs), rows.values)
        is_retrained = self.model.learned_until == block.stop
        if is_retrained:
            self.settling_until = block.stop + _SETTLING_ROWS * (3 if self.judge.campaigns else 1)
        is_settling = block.stop <= self.settling_until and not self.judge.inquiry
        # Random flips do a new concept less harm than the loss of its hard rows to the quarantine.
        if is_settling and all(each.lens.is_everyone for each in self.judge.campaigns):
            for later in self.held:
                self._teach(later, slice(None))
        self._release(self.judge.doubts_from(block.stop), call.out)
        if (
            is_retrained
            or block.stop % (_SETTLING_VERSION_ROWS if is_settling else VERSION_ROWS) == 0
        ):
            self.model.publish(Stretch(self.held[-3:]).points)
        if block.stop % _ORDER_CHECK_ROWS == 0 and not (self.witness or self.judge.inquiry):
            self._call_witness(self.judge.habits.sample, self.held)
            for later in self.held:
                self.judge.habits.learn_testimony(later)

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
        labels, user_wrong = rows.labels.copy(), rows.user_wrong.tolist()
        return Block(
            start=rows.start,
            points=points,
            labels=labels,
            sources=rows.sources,
            built_in=self._admitted(self.model.published.network.assess(points, labels)),
            testimony=self._hear(points, labels),
            user_errors=user_wrong.count(1),
            user_predictions=user_wrong.count(1) + user_wrong.count(0),
        )

    def _hear(self, points: Floats, labels: np.ndarray) -> Testimony | None:
        if self.witness is None:
            return None
        heard = self.witness.hear(points, labels, self.scaler.is_number)
        return Testimony(self._admitted(heard.live), self._admitted(heard.lagging))

    def _admitted(self, opinion: Opinion) -> Opinion:
        if "distance" not in self.judge.settings.without:
            return opinion
        errors = opinion.errors
        return Opinion(opinion.classes, np.ceil(opinion.doubts), errors, errors, errors)

    def _call_witness(self, lessons: list[Block], blocks: list[Block]) -> None:
        """If records come in order, train a witness on `lessons` and hear it on `blocks`."""
        if "witness" in self.judge.settings.without or not lessons:
            return
        for stretch in (Stretch(lessons), Stretch(blocks)):  # Both, so that no burst can decide.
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

    def _raise_alarms(self, block: Block, rows: Rows, call: Call) -> bool:
        """Run the published detectors and take the readings. True if RRBM-DD fired."""
        if len(rows.user_wrong):
            watched = rows.user_wrong
            error_rate = block.user_errors / (block.user_predictions or np.nan)
        else:
            watched, error_rate = np.ceil(block.built_in.doubts), block.built_in.errors / len(rows)
        moved = self.alarms.watch_records(call.origin, block.start, block.points, block.labels)
        if alarms := self.alarms.watch_errors(call.origin, block.start, watched) + moved:
            call.out.events += sorted(alarms, key=attrgetter("position"))
        signals = error_rate, self.alarms.reconstruction_error, self.label_noise
        call.out.readings.append(Reading(block.stop - 1, *signals))
        return bool(moved)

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
                self.tree.learn_oldest(block.labels, clean)

    def _teach(self, block: Block, rows: np.ndarray | slice) -> None:
        if block.start >= self.model.learned_until:
            self.model.learn(
                block.points[rows], block.labels[rows], self.judge.habits.noise.allowance
            )
            self.model.learned_until = block.stop
