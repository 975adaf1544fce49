"""Turns one partition's messages into a report's contents, taking each once."""

from collections.abc import Iterable

from confluent_kafka import Message

from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.output import Reading
from driftsieve.operating.ids import Routed, routed, rows_in
from driftsieve.reports.report import Report
from driftsieve.topics.messages import EpsilonMessage


class Feed:
    """Of one life of a partition: after a reset, positions start again."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._last_held, self._last_measured, self._network = -1, -1, ""

    def add_readings(self, readings: Iterable[Reading], is_whole: bool = True) -> None:
        """`is_whole` says that the life's first reading, which follows the warm-up, is not lost."""
        report, new = self.report, []
        for reading in readings:
            if reading.position >= report.rows:
                if not report.rows:
                    first = reading.position + 1 - BLOCK_ROWS
                    if is_whole:
                        report.warm_up = first
                    elif first > report.warm_up:
                        report.timeline.start = first
                report.rows = reading.position + 1
                new.append(reading)
        report.timeline.add_readings(new)

    def add_quarantined(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if row := routed(message):
                self.add_held(row, message)

    def add_held(self, row: Routed, message: Message) -> None:
        if row.position > self._last_held:
            self._last_held = row.position
            self.report.quarantined += rows_in(message.value())

    def add_epsilon(self, answers: Iterable[EpsilonMessage]) -> None:
        timeline, positions, values = self.report.timeline, [], []
        for answer in answers:
            for position, value in zip(answer.positions, answer.epsilon, strict=True):
                if position > self._last_measured:
                    if self._network and answer.network not in ("", self._network):
                        timeline.network_changes.append(position)
                    self._last_measured, self._network = position, answer.network or self._network
                    positions.append(position)
                    values.append(value)
        if positions:
            timeline.add_epsilon(positions, values)
