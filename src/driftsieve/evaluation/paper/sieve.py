"""driftsieve as a method: the classifier learns what a `Monitor` routes as clean."""

import math

import numpy as np
import pyarrow as pa

from driftsieve.evaluation.paper.protocol import Arena, Run
from driftsieve.evaluation.paper.streams import Shown
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.core import Monitor
from driftsieve.streams.batch import Batch
from driftsieve.streams.generators import LABEL

_LONGEST_STRIDE = 1000
"""The classifier learns, and is swapped, after each thousandth of the stream, within this."""


def run_sieved(arena: Arena) -> Run:
    """A row is learned only once it has its route. A drift starts a new classifier at its onset."""
    shown, monitor = arena.shown, Monitor(label=LABEL, epsilon_sample=0)
    run = Run(np.empty(len(arena), np.int16), [])
    records, is_clean = _records(shown), np.zeros(len(arena), np.bool_)
    classifier, learned, routed = arena.make_classifier(), 0, 0
    stride = min(BLOCK_ROWS * math.ceil(len(arena) / 1000 / BLOCK_ROWS), _LONGEST_STRIDE)
    for start in range(0, len(arena), stride):
        stop = min(start + stride, len(arena))
        run.guesses[start:stop] = classifier.predict(shown.points[start:stop])
        output = monitor.update(records.slice(start, stop))
        for route in output.routes:
            is_clean[route.start : route.stop], routed = route.event_id is None, route.stop
        for event in output.events:
            if event.type == "drift":
                run.alarms.append(event.position)
                classifier, learned = arena.make_classifier(), event.onset
        if routed > learned:
            rows = learned + np.flatnonzero(is_clean[learned:routed])
            classifier.test_then_train(shown.points[rows], shown.labels[rows])
            learned = routed
    return run


def _records(shown: Shown) -> Batch:
    columns = {}
    for index, values in enumerate(shown.points.T):
        column = pa.array(values, from_pandas=True)
        # Two categories are a 0 and a 1, which say the same in half the inputs.
        if (count := shown.categories.get(index, 0)) > 2:
            column = pa.array([f"v{code}" for code in range(count)]).take(column.cast(pa.int64()))
        columns[f"x{index}"] = column
    return Batch.from_columns(columns | {LABEL: shown.labels})
