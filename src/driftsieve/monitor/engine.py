"""The path of one block: score, predict, raise alarms, judge, then let older blocks leave."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Self

import numpy as np

from driftsieve.learners.witness import Witness
from driftsieve.monitor.alarms import Alarms
from driftsieve.monitor.blocks import BLOCK_ROWS, Block, stack_points
from driftsieve.monitor.built_in import VERSION_ROWS, BuiltInModel
from driftsieve.monitor.events import Origin
from driftsieve.monitor.findings import Finding
from driftsieve.monitor.intake import Rows
from driftsieve.monitor.judge import Judge
from driftsieve.monitor.output import Output, Reading, Route
from driftsieve.monitor.routing import Router
from driftsieve.monitor.sampling import ErrorSample
from driftsieve.monitor.wording import event_for
from driftsieve.streams.scaling import Scaler

_WARM_UP_PASSES = 3


@dataclass
class Engine:
    """The state of a monitor that has warmed up."""

    scaler: Scaler
    model: BuiltInModel
    witness: Witness
    judge: Judge
    alarms: Alarms = field(default_factory=Alarms)
    router: Router = field(default_factory=Router)
    held: list[Block] = field(default_factory=list)
    """The blocks that have no route yet, oldest first."""

    @classmethod
    def warmed_up(cls, rows: Rows, is_number: list[bool], longest_burst: int, out: Output) -> Self:
        """Learn from the first half of `rows`, measure habits on the second, then learn it too."""
        scaler, inputs = Scaler(), rows.values.shape[1]
        scaler.add_inputs(rows.values, is_number)
        engine = cls(
            scaler, BuiltInModel.untrained(inputs), Witness.untrained(inputs), Judge(longest_burst)
        )
        parts = [rows.slice(row, row + BLOCK_ROWS) for row in range(0, len(rows), BLOCK_ROWS)]
        for _ in range(2):  # The first pass only settles the scales.
            points = [scaler.scale(part.values) for part in parts]
        half = len(parts) // 2
        for index in _WARM_UP_PASSES * list(range(half)):
            engine.model.learn(points[index], parts[index].labels)
            engine.witness.hear(points[index], parts[index].labels, scaler.is_number)
        engine.model.publish(np.concatenate(points))
        for index in range(half, len(parts)):
            engine.judge.trust(engine._predict(parts[index], points[index]))
        for index in _WARM_UP_PASSES * list(range(len(parts))):
            engine.model.learn(points[index], parts[index].labels)
        engine.model.publish(points[-1])
        engine.alarms.learn_records(np.concatenate(points), rows.labels)
        engine.judge.start_at(len(rows))
        out.routes.append(Route(0, len(rows)))
        return engine

    def step(
        self, rows: Rows, is_number: list[bool], origin: Origin, sample: ErrorSample, out: Output
    ) -> None:
        """Take in the next block."""
        self.scaler.add_inputs(rows.values, is_number)
        block = self._predict(rows, self.scaler.scale(rows.values))
        self.held.append(block)
        sample.add(block, self.model.published)

        if len(rows.user_wrong):
            watched = rows.user_wrong
            error_rate = block.user_errors / (block.user_predictions or np.nan)
        else:
            watched = block.wrong.astype(np.float64)
            error_rate = int(np.count_nonzero(block.wrong)) / len(rows)
        moved = self.alarms.watch_records(origin, block.start, block.points, block.labels)
        if alarms := self.alarms.watch_errors(origin, block.start, watched) + moved:
            out.events += sorted(alarms, key=attrgetter("position"))
        out.readings.append(Reading(block.stop - 1, error_rate, self.alarms.reconstruction_error))

        findings = self.judge.hear(self.held, self.model, data_moved=bool(moved))
        self._announce(findings, origin, out)
        self._release(self.judge.doubts_from(block.stop), out)
        if block.stop % VERSION_ROWS == 0 or self.model.learned_until == block.stop:
            self.model.publish(stack_points(self.held))

    def finish(self, origin: Origin, out: Output) -> None:
        """Close an open warning, and route every row that still waits."""
        if self.held:
            self._announce(self.judge.finish(self.held), origin, out)
            self._release(self.held[-1].stop, out)

    def _predict(self, rows: Rows, points: np.ndarray) -> Block:
        wrong = self.model.published.network.predict(points).classes != rows.labels
        testimony = self.witness.hear(points, rows.labels, self.scaler.is_number)
        user_wrong = rows.user_wrong.tolist()
        return Block(
            start=rows.start,
            points=points,
            labels=rows.labels.copy(),
            sources=rows.sources,
            wrong=wrong,
            witness_wrong=testimony.wrong,
            contradictions=testimony.contradictions,
            user_errors=user_wrong.count(1),
            user_predictions=user_wrong.count(1) + user_wrong.count(0),
        )

    def _announce(self, findings: list[Finding], origin: Origin, out: Output) -> None:
        for finding in findings:
            event = event_for(finding, origin, self.held[-1].stop - 1)
            out.events.append(event)
            self.router.note(finding, event.id)

    def _release(self, position: int, out: Output) -> None:
        """Route the blocks before `position`, and learn from their clean rows."""
        while self.held and self.held[0].stop <= position:
            block = self.held.pop(0)
            clean = self.router.route(block, out.routes)
            self.judge.trust(block)
            if block.start >= self.model.learned_until:
                self.model.learn(block.points[clean], block.labels[clean])
