"""The Monitor: batches in; events, routes and misclassified rows out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self, Unpack

import msgspec
from msgspec import UNSET

from driftsieve.errors import InputError
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.deferral import Deferral
from driftsieve.monitor.engine import Call, Engine
from driftsieve.monitor.events import Origin
from driftsieve.monitor.intake import Intake
from driftsieve.monitor.keywords import Keywords, arguments_under, settings_of
from driftsieve.monitor.output import Output, Route
from driftsieve.monitor.sampling import ErrorSample
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.monitor.soundness import check_state
from driftsieve.streams.arguments import FewRows
from driftsieve.streams.batch import Batch
from driftsieve.streams.columns import has

_MOSTLY_WRONG = 0.8
_ALWAYS_WRONG = 0.98
_LISTED_COLUMNS = 10
_ENCODED_ROWS = 8192
"""How many rows are encoded at a time, which bounds memory whatever the batch."""


@dataclass
class _State:
    settings: MonitorSettings
    origin: Origin
    intake: Intake = field(default_factory=Intake)
    engine: Engine | None = None
    finished: bool = False


class Monitor:
    """Watches one ordered stream of labelled records, and tells drift from poisoning.

    It has no clock and does no I/O. Its output depends on its settings and the order of its
    records alone: neither cutting them into other batches nor a snapshot and restore changes it.
    Records are judged a hundred at a time, so up to 99 wait for later ones or for `finish`.

    Pass a `MonitorSettings`, or its fields as keywords. `name` and `partition` only label events.

    >>> from driftsieve.streams.generators import GeneratedStream
    >>> monitor = Monitor(label="label")
    >>> stream = GeneratedStream("led", rows=8000, drifts=[5000])
    >>> events = [event for batch in stream for event in monitor.update(batch).events]
    >>> [event.type for event in events if event.type != "alarm"]
    ['warning', 'drift']
    """

    def __init__(
        self,
        settings: MonitorSettings | None = None,
        *,
        name: str = "monitor",
        partition: int = 0,
        **fields: Unpack[Keywords],
    ) -> None:
        self._take_over(_State(settings_of(settings, fields), Origin(name, partition)))

    def __repr__(self) -> str:
        return (
            f"<Monitor {self.origin.monitor!r} of {self.settings.label!r}: "
            f"{self.position:,} records, {self.position - self.routed:,} awaiting their route>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a snapshot, so later releases open it."""
        return type(self).restore, (self.snapshot(),)

    @property
    def settings(self) -> MonitorSettings:
        return self._state.settings

    @property
    def origin(self) -> Origin:
        return self._state.origin

    @property
    def position(self) -> int:
        """How many usable records it has taken, which is the position of the next."""
        return self._state.intake.position + len(self._deferral.records)

    @property
    def routed(self) -> int:
        """The position of the oldest record that has no route yet."""
        engine = self._state.engine
        if engine and engine.held:
            return engine.held[0].start
        return self._state.intake.waiting.start

    @property
    def surplus_label_at(self) -> int | None:
        """The position at which the labels, rare ones included, became too many to be classes."""
        return self._state.intake.vetting.surplus_label_at

    @property
    def label_noise(self) -> float | None:
        """The estimated share of random labels in the last few thousand records, once warmed up."""
        return self._state.engine.label_noise if self._state.engine else None

    @property
    def open_attacks(self) -> int:
        """How many `poisoning` verdicts have had no `ended` yet."""
        return len(self._state.engine.judge.campaigns) if self._state.engine else 0

    @property
    def has_open_warning(self) -> bool:
        """Whether a `warning` waits for its verdict."""
        engine = self._state.engine
        return bool(engine and engine.judge.inquiry and engine.judge.inquiry.has_warned)

    def update(self, data: Any, labels: Any = UNSET, *, predictions: Any = None) -> Output:
        """Take the next records, and return what they settle.

        `data` is one record, a list of records, a data frame, an Arrow table, a mapping of columns,
        or an array, tensor or sparse matrix of rows by features. Give `labels` and `predictions`
        if they are not in `data`. A call that raises an `InputError` has taken nothing.
        """
        if self._state.finished:
            raise InputError("this monitor has finished and takes no more records")
        arguments, deferral = self._arguments, self._deferral
        few = arguments.few_rows(data, labels, predictions, BLOCK_ROWS)
        if few and deferral.take(few):
            waiting = len(deferral.records)
            if self._state.intake.position % BLOCK_ROWS + waiting < BLOCK_ROWS:
                return Output()
            return self._judge([deferral.release()], first_row=len(few.records) - waiting)
        batches: Iterable[Batch] = map(self._labelled, arguments.batches(data, labels, predictions))
        # A sparse matrix may not fit in memory when dense, and fails at once or not at all.
        return self._judge(batches if has(data, "tocsr") else list(batches), few=few)

    def finish(self) -> Output:
        """At the end of a file, settle everything that is pending. These events have `at_end`."""
        state, call = self._state, self._call()
        out = call.out
        if state.engine:
            self._advance(call, least_rows=1)
            state.engine.finish(call)
        elif unjudged := len(state.intake.take(len(state.intake.waiting))):
            out.routes.append(Route(0, unjudged))
        state.finished = True
        out.events = [msgspec.structs.replace(event, at_end=True) for event in out.events]
        return _with_sample(call)

    def feature_names(self) -> list[str]:
        """The fields that have become features so far."""
        self._catch_up()
        return list(self._state.intake.features.fields)

    def remarks(self, *, with_values: bool = True) -> list[str]:
        """Sentences on whatever in the records so far looks like a mistake in the settings."""
        self._catch_up()
        intake, engine = self._state.intake, self._state.engine
        remarks = intake.features.remarks(with_values) + intake.vetting.remarks()
        if engine and len(self._state.intake.classes.numbers) == 1:
            remarks.append(f"{self.settings.label!r} has only one class, so no label can be wrong.")
        if engine and engine.judge.habits.built_in.errors.rate > _MOSTLY_WRONG:
            remarks.append(
                f"The built-in model is mostly wrong about {self.settings.label!r}, so drift is "
                "hard to see; check that it is a class that the features can predict."
            )
        if engine and self.settings.prediction is not None:
            usual = engine.judge.habits.user_errors
            if (
                usual.blocks == 0 and not self._state.intake.deployments.versions
            ) or usual.rate > _ALWAYS_WRONG:
                remarks.append(
                    f"{self.settings.prediction!r} hardly ever equals the label; it should hold "
                    "the predicted class, spelt as the label is, and not a score."
                )
        return remarks

    def snapshot(self) -> bytes:
        """The whole state, in a versioned and checksummed format that holds no code."""
        self._catch_up()
        return encode_snapshot(self._state)

    @classmethod
    def restore(cls, snapshot: bytes, settings: MonitorSettings | None = None) -> Self:
        """A monitor that carries on exactly as the one that made `snapshot` would have.

        `settings` are checked against the snapshot's. Only the detectors and the settings of
        epsilon* may differ. A detector with the same parameters keeps its state; others start new.
        """
        monitor = cls()
        monitor._take_over(state := decode_snapshot(snapshot, _State))
        check_state(state.intake, state.engine)
        if settings is not None:
            if changes := state.settings.changes_in(settings):
                raise InputError(
                    f"the snapshot was made with other settings ({', '.join(changes)})"
                )
            state.settings = settings
            if state.engine:
                state.engine.take_settings(settings)
        return monitor

    def _take_over(self, state: _State) -> None:
        self._state, self._arguments = state, arguments_under(state.settings)
        self._deferral = Deferral(state.settings.label, self._arguments.unread)

    def _labelled(self, batch: Batch) -> Batch:
        if len(batch) and self.settings.label not in batch.columns:
            names = list(batch.columns)
            names[_LISTED_COLUMNS:-2] = ["..."] * (len(names) > _LISTED_COLUMNS + 2)
            raise InputError(
                f"no label column {self.settings.label!r} among {', '.join(names)}; "
                "name it with label=, or pass the labels after the data"
            )
        return batch

    def _judge(
        self, batches: Iterable[Batch], first_row: int = 0, few: FewRows | None = None
    ) -> Output:
        """`few` holds the same rows, if they are few."""
        call, intake = self._call(), self._state.intake
        turned_away = intake.vetting.classes.turned_away
        for batch in batches:
            for start in range(0, len(batch), _ENCODED_ROWS):
                is_whole = len(batch) <= _ENCODED_ROWS
                part = batch if is_whole else batch.slice(start, start + _ENCODED_ROWS)
                for rejected in intake.add(part, self.settings):
                    offset = first_row + start
                    call.out.rejected += [each._replace(row=offset + each.row) for each in rejected]
                    self._advance(call, least_rows=BLOCK_ROWS)
            first_row += len(batch)
        call.out.rejected.sort()
        if intake.vetting.classes.turned_away > turned_away:
            self._deferral.forget_labels()  # They may have lost their class.
        elif few and not call.out.rejected:
            self._deferral.note_usable(few.records)
        return _with_sample(call)

    def _catch_up(self) -> None:
        """Encode the deferred records. They never complete a block, so nothing comes of them."""
        if self._deferral.records:
            list(self._state.intake.add(self._deferral.release(), self.settings))

    def _call(self) -> Call:
        self._catch_up()
        sample = ErrorSample(self.settings.epsilon_sample)
        return Call(self._state.intake, self.origin, sample, Output())

    def _advance(self, call: Call, least_rows: int) -> None:
        state, settings, intake = self._state, self.settings, call.intake
        if state.engine is None:
            if len(intake.waiting) < settings.warm_up:
                return
            state.engine = Engine.warmed_up(intake.take(settings.warm_up), settings, call)
        if len(intake.waiting) >= least_rows:
            state.engine.advance(intake.take_blocks(least_rows), call)


def _with_sample(call: Call) -> Output:
    call.out.misclassified = call.sample.by_version()
    call.out.user_errors = call.sample.by_user_version(call.intake.features)
    return call.out
