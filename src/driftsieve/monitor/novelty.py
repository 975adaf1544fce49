"""Tells an attacker's burst from the short visits of another kind that some streams have."""

import numpy as np

from driftsieve.monitor.blocks import Block, Flags, stack_points

_IN_ORDER = 0.75
_UNFAMILIAR = 2.5
_UNUSUAL = 0.9
_ONE_CLASS = 0.9


def is_natural_visit(blocks: list[Block], inside: Flags, wrong: Flags) -> bool:
    """Whether a run brought unfamiliar records to a stream whose records come in runs anyway.

    Network traffic does this all day. There, only wrong labels on familiar records show malice.
    """
    points = stack_points(blocks).astype(np.float64)
    around, spoilt = points[~inside], inside & wrong
    if not spoilt.any():
        return True
    # Von Neumann's ratio: 1 for independent records, less where neighbours resemble each other.
    step_variance = np.square(np.diff(around, axis=0)).mean(axis=0).sum() / 2
    if step_variance > _IN_ORDER * around.var(axis=0).sum():
        return False
    shift = np.abs(points[spoilt].mean(axis=0) - around.mean(axis=0)).max(initial=0)
    labels = np.concatenate([block.labels for block in blocks])[spoilt]
    one_class = np.bincount(labels).max() >= _ONE_CLASS * len(labels)
    return bool(shift > (_UNUSUAL if one_class else _UNFAMILIAR))
