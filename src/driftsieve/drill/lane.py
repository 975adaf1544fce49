"""One partition of a live drill. Nobody can change a record on a topic, so it adds copies."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from numpy.typing import NDArray

from driftsieve.drill.outputs import Written
from driftsieve.drill.traffic import Rows, mark_of
from driftsieve.evaluation.drill.campaign import Campaign, numbered_labels, strike
from driftsieve.evaluation.drill.observation import Observation, new_monitor
from driftsieve.evaluation.drill.rehearsal import tail_rows
from driftsieve.evaluation.drill.scoring import Trial
from driftsieve.evaluation.drill.script import Script, Step
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.producers.forgery import Copy, Forged, Forger, Origin
from driftsieve.streams.batch import Batch, concat

_RECENT_ROWS = 300
"""Those that altered features are taken from."""


class Lane:
    """Is given the partition's rows as they come, its own among them, and says what to add.

    It has no clock and does no I/O.
    """

    def __init__(
        self,
        partition: int,
        past: Rows,
        script: Script,
        settings: MonitorSettings,
        forger: Forger,
        drill_id: str,
    ) -> None:
        self.partition, self.followed, self.added = partition, 0, 0
        self._script, self._settings, self._forger = script, settings, forger
        self._prefix, self._serials = f"{drill_id}:".encode(), count()
        self._rng = np.random.default_rng([script.seed, 8, partition])
        self._batches = [past.batch]
        self.offsets = [record.offset for record in past.records]
        """Of each row."""
        self._steps = [-1] * len(past)
        """For each row the step that added it, or -1."""
        self._first_rows: dict[bytes, int] = {}
        self._unseen: dict[bytes, int] = {}
        """The step of each message that was sent and has not come back yet."""
        (labels,) = numbered_labels(settings.label, past.batch)
        newest = len(past) - 1 - np.unique(labels[::-1], return_index=True)[1]
        self._examples = past.take(np.sort(newest))
        bursts = [step.rows for step in script.steps if step.attack == "concept"]
        self._remembered = max([_RECENT_ROWS, *bursts])
        self._recent = past.take(range(len(past))[-self._remembered :])
        self._number = self._done = self._quiet = 0
        self.is_current = False
        """Set once it has caught up. Copies of a backlog would all land in one place."""

    @property
    def is_over(self) -> bool:
        is_last = self._number == len(self._script.steps) - 1
        return is_last and self._has_rested(tail_rows(self._settings))

    @property
    def longest_run(self) -> int:
        """Of added rows with no real one among them, in the steps that should be scattered."""
        scattered = [n for n, step in enumerate(self._script.steps) if step.attack != "concept"]
        others = np.flatnonzero(~np.isin([-1, *self._steps, -1], scattered))
        return int(np.diff(others).max()) - 1

    def feed(self, rows: Rows) -> list[tuple[bytes, Forged]]:
        """The messages to add, each with its mark."""
        real = rows.take(self._note(rows))
        if not len(real):
            return []
        step = self._script.steps[self._number]
        if self._number + 1 < len(self._script.steps) and self._has_rested(step.pause):
            self._number, self._done = self._number + 1, 0
        recent = Rows.joined([self._recent, real])
        self._recent = recent.take(range(len(recent))[-self._remembered :])
        step = self._script.steps[self._number]
        if self._done == step.rows or not self.is_current:
            return []
        messages = []
        for forged in self._forger.forge(list(self._copies(step, recent, len(real)))):
            mark = b"%b%d:%d" % (self._prefix, self._number + 1, next(self._serials))
            self._unseen[mark] = self._number
            self.added += forged.rows
            messages.append((mark, forged))
        return messages

    def trial(self, written: Written, committed: int) -> Trial:
        """Of the rows before the offset `committed`, which are those that the monitor has seen."""
        rows = int(np.searchsorted(self.offsets, committed))
        records, steps = concat(self._batches).slice(0, rows), np.array(self._steps[:rows])
        spans: list[range] = []
        for number in range(self._number + 1):
            own = np.flatnonzero(steps == number).tolist()
            spans.append(range(own[0], own[-1] + 1) if own else range(0))
        campaign = Campaign(records, records, steps >= 0, spans, is_added=True)
        real = np.flatnonzero(steps < 0)
        baseline = _at_rows(Observation.of(new_monitor(self._settings), records.take(real)), real)
        first = self._first_position(written)
        seen = written.observation(first, rows) if first is not None else None
        nothing = Observation([], [], np.zeros(rows, np.bool_), 0, written.has_routes)
        return Trial(self.partition, self._settings, campaign, seen or nothing, baseline)

    def _has_rested(self, rows: int) -> bool:
        """The step's messages are all in the log, with so many real rows after them."""
        is_done = self._done == self._script.steps[self._number].rows
        return is_done and not self._unseen and self._quiet >= rows

    def _note(self, rows: Rows) -> list[int]:
        """Returns which of the rows are real."""
        real = []
        for row, record in enumerate(rows.records):
            mark = mark_of(record)
            if mark and mark.startswith(self._prefix):
                self._first_rows.setdefault(mark, len(self._steps))
                self._unseen.pop(mark, None)
                self._steps.append(int(mark.split(b":")[1]) - 1)
                self._quiet = 0
            else:
                real.append(row)
                self._steps.append(-1)
                self._quiet += 1
            self.offsets.append(record.offset)
        self._batches.append(rows.batch)
        self.followed += len(rows)
        return real

    def _copies(self, step: Step, recent: Rows, fresh: int) -> Iterator[Copy]:
        """A false concept goes in at once, and any other attack keeps pace with the real rows."""
        pool = Rows.joined([self._examples, recent])
        start = len(pool) - (min(step.rows, len(recent)) if step.attack == "concept" else fresh)
        rows = range(start, min(len(pool), start + step.rows - self._done))
        seed = int(self._rng.integers(2**32))
        batch, is_hit = strike(step, pool.batch, rows, self._settings, seed, self._done)
        self._done += len(rows)
        self._quiet = 0
        hit = np.flatnonzero(is_hit)
        donors = dict(_donors(pool.batch, batch, hit))
        for index, row in enumerate(hit.tolist()):
            given = {name: found[index] for name, found in donors.items() if found[index] >= 0}
            yield Copy(_origin(pool, row), {name: _origin(pool, at) for name, at in given.items()})

    def _first_position(self, written: Written) -> int | None:
        """The monitor's position of our first row, by a message of ours or else by an event."""
        known = [
            routed.position - self._first_rows[routed.mark]
            for routed in written.routed
            if routed.mark in self._first_rows and routed.mark
        ]
        if known:  # The parts of an Arrow message share its mark, and one has its first row.
            return min(known)
        by_events = (
            event.position - int(np.searchsorted(self.offsets, event.offset))
            for event in written.events.values()
            if event.offset is not None and self.offsets[0] <= event.offset <= self.offsets[-1]
        )
        return min(by_events, default=None)


def _donors(before: Batch, after: Batch, rows: NDArray[np.intp]) -> Iterator[tuple[str, list[int]]]:
    """For each changed column, a row of `before` with each new value, or -1 where it is the old."""
    for name, column in after.columns.items():
        if not column.equals(before.column(name)):
            old, new = before.column(name).cast(pa.string()), column.take(rows).cast(pa.string())
            found = pc.index_in(new, old).fill_null(-1).to_numpy()
            is_same = pc.equal(old.take(rows), new).fill_null(False).to_numpy(zero_copy_only=False)
            yield name, np.where(is_same, -1, found).tolist()


def _origin(pool: Rows, row: int) -> Origin:
    return Origin(pool.records[row], int(pool.places[row]))


def _at_rows(baseline: Observation, real: NDArray[np.intp]) -> Observation:
    """From positions among the real rows to those among all."""
    events = [
        replace(event, position=int(real[event.position]), onset=int(real[event.onset]))
        for event in baseline.events
    ]
    return Observation(events, [], baseline.held, baseline.routed)
