"""Keeps the joined rows of one partition in the order of their records, with limited patience."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from driftsieve.joining.rows import Row
from driftsieve.joining.window import PAIRED

_MARKS = 16


class Progress(msgspec.Struct):
    """Places among the partition's records."""

    passed: int = -1
    """Up to here, a record leaves as soon as it has its label."""
    overdue: int = -1
    """Up to here, a record without a label no longer holds up those behind it."""
    labelled: int = -1
    """The latest record that has had a label."""
    marks: list[tuple[int, int]] = []
    """What `labelled` was at some recent times."""


@dataclass(slots=True)
class Line:
    progress: Progress = field(default_factory=Progress)
    rows: deque[Row] = field(default_factory=deque)
    """The records after `passed`."""

    def note_time(self, now: int, patience_ms: int, *, has_read_every_label: bool) -> None:
        progress, marks = self.progress, self.progress.marks
        if progress.labelled <= progress.passed:
            marks.clear()
        elif len(marks) > 1 and marks[-1][0] - marks[-2][0] < patience_ms / _MARKS:
            if marks[-1][1] < progress.labelled:
                marks[-1] = now, progress.labelled
        elif not marks or marks[-1][1] < progress.labelled:
            marks.append((now, progress.labelled))
        while marks and marks[0][0] + patience_ms <= now:
            if has_read_every_label:
                progress.overdue = marks.pop(0)[1]
            elif len(marks) > 1 and marks[1][0] + patience_ms <= now:
                del marks[0]
            else:
                break

    @property
    def can_move(self) -> bool:
        if not self.rows:
            return False
        row = self.rows[0]
        return row.run.states[row.index] == PAIRED or row.place <= self.progress.overdue

    def move(self, most: int) -> Iterator[Row]:
        """The labelled ones among the records that may be passed now, or `most` of them."""
        rows, progress = self.rows, self.progress
        for _ in range(min(most, len(rows))):
            row = rows[0]
            is_paired = row.run.states[row.index] == PAIRED
            if not is_paired and row.place > progress.overdue:
                return
            progress.passed = rows.popleft().place
            if is_paired:
                yield row

    def force(self, place: int) -> Iterator[Row]:
        """The labelled records up to `place`, whatever is missing among them."""
        while self.rows and self.rows[0].place <= place:
            row = self.rows.popleft()
            self.progress.passed = row.place
            if row.run.states[row.index] == PAIRED:
                yield row
