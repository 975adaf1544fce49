"""A recorded stream as the tree takes it: a number or a category number in each column."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import NO_TEXT, read_cells, read_classes
from driftsieve.streams.concepts import Labels, Points
from driftsieve.streams.encoding import MAX_CATEGORIES, UNKNOWN, ClassEncoder

MOST_CELLS = 250_000_000
"""A stream is held in memory, so a recorded one ends at this many values."""


class TableEncoder:
    """A column is nominal if its first values are mostly texts. The last one is the label."""

    def __init__(self) -> None:
        self.nominal: dict[int, ClassEncoder] = {}
        self._stray_texts: Counter[int] = Counter()
        """For each numeric column."""
        self._names: list[str] = []
        self._cells = 0

    def encode(self, batches: Iterable[Batch]) -> Iterator[tuple[Points, Labels]]:
        """The rows that have a label."""
        classes = ClassEncoder()
        for batch in batches:
            *features, label = batch.columns.values()
            self._names = list(batch.columns)
            points = np.column_stack([self._column(*each) for each in enumerate(features)])
            labels = classes.encode(read_classes(label))
            yield points[labels != NO_TEXT], labels[labels != NO_TEXT]
            self._cells += points.size
            if self._cells >= MOST_CELLS:
                return

    def remarks(self) -> list[str]:
        """On whatever was probably not meant to be read the way it was."""
        remarks = [
            f"{self._names[index]} has more than {MAX_CATEGORIES} different texts, and the later "
            "ones count as one; if it is an id or a time, ignore it."
            for index, encoder in self.nominal.items()
            if len(encoder.numbers) > MAX_CATEGORIES + 1
        ]
        remarks += [
            f"{self._names[index]} holds numbers, and its texts ({count:,}) count as missing."
            for index, count in (+self._stray_texts).items()
        ]
        if self._cells >= MOST_CELLS:
            remarks.append(f"only its first {self._cells:,} values were read.")
        return remarks

    def _column(self, index: int, column: pa.Array) -> Points:
        if index not in self.nominal:
            numbers, texts = read_cells(column)
            words = int((texts.codes != NO_TEXT).sum()) if texts else 0
            figures = np.isfinite(numbers).sum()
            if index in self._stray_texts or 0 < figures >= words:
                self._stray_texts[index] += words
            if index in self._stray_texts or not words:
                return numbers
            self.nominal[index] = ClassEncoder()
        codes = self.nominal[index].encode(read_classes(column))
        codes[(codes == UNKNOWN) | (codes > MAX_CATEGORIES)] = MAX_CATEGORIES
        return np.where(codes == NO_TEXT, np.nan, codes)
