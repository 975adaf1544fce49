"""The checks on a stored monitor. Kernels do not check bounds, so a wrong shape must stop here.

A checksum shows damage, but anyone who can write a snapshot can also write its checksum.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from driftsieve.errors import InputError
from driftsieve.learners.network import HIDDEN, Network, Opinion
from driftsieve.monitor.blocks import BLOCK_ROWS, Block
from driftsieve.monitor.engine import Engine
from driftsieve.monitor.groups import GroupWatch
from driftsieve.monitor.intake import Intake
from driftsieve.streams.encoding import MAX_CLASSES, MAX_INPUTS
from driftsieve.streams.scaling import Scaler

Checks = Iterator[tuple[str, bool]]
"""Each may rely on those before it."""

_LAST_POSITION = 2**60


def check_state(intake: Intake, engine: Engine | None) -> None:
    """Raise an `InputError` unless the arrays and the indices into them fit each other."""
    for checks in (_of_intake(intake), _of_engine(engine, intake) if engine else ()):
        for part, is_sound in checks:
            if not is_sound:
                raise InputError(f"the snapshot is damaged: {part} do not fit the rest")


def _of_intake(intake: Intake) -> Checks:
    encoder, waiting = intake.features, intake.waiting
    inputs, classes = len(encoder.first_seen), len(intake.classes.numbers)
    fed = [at for each in encoder.fields.values() for at in each.of_numbers + each.of_texts]
    yield "its inputs", sorted(fed) == list(range(inputs)) and len(encoder.is_number) == inputs
    yield "its inputs", inputs <= MAX_INPUTS and encoder.first_seen == sorted(encoder.first_seen)
    yield "its classes", list(intake.classes.numbers.values()) == list(range(classes)[:MAX_CLASSES])
    vetted = intake.vetting.vetted or (0, 0)
    yield "its newcomers", 0 <= vetted[0] <= inputs and 0 <= vetted[1] <= classes

    yield "its waiting labels", _is(waiting.labels, np.int64, None)
    rows = len(waiting)
    yield "its waiting labels", _within(waiting.labels, classes)
    yield "its waiting rows", _is(waiting.values, np.float64, rows, inputs if rows else None)
    yield "its waiting rows", len(waiting.sources) in (0, rows)
    for array, kind in ((waiting.user_wrong, np.float64), (waiting.redeployed, np.bool_)):
        yield "its waiting rows", _is(array, kind, rows) or _is(array, kind, 0)
    yield "its positions", 0 <= waiting.start < _LAST_POSITION
    claimed = [claim.position - waiting.start for claim in waiting.claims]
    yield "its waiting rows", claimed == sorted(claimed)
    yield "its waiting rows", all(0 <= row < len(waiting.user_wrong) for row in claimed)
    yield "its inputs", all(0 <= first < intake.position for first in encoder.first_seen)


def _of_engine(engine: Engine, intake: Intake) -> Checks:
    judge, model, witness = engine.judge, engine.model, engine.witness
    inputs, classes = intake.features.width_at(intake.waiting.start), len(intake.classes.numbers)
    yield "its scales", _is(engine.scaler.scales, Scaler().scales.dtype, inputs)

    learners = [model.learner, *([judge.inquiry.challenger.learner] if judge.inquiry else [])]
    networks = [network for each in learners for network in (each.stepping, each.average)]
    published, ends = model.published.network, model.published.input_range
    for network in (*networks, published):
        yield "its networks", _is_network(network, inputs, classes)
    yield "its ranges", all(_is(end, np.float32, published.inputs) for end in (ends.low, ends.high))
    if witness:
        for network in (witness.live, witness.lagging):
            yield "its networks", _is_network(network, 3 * MAX_INPUTS, classes)
        yield "its recent means", _is(witness.recent, np.float32, None)

    for block in (*engine.held, *judge.habits.sample):
        yield "its blocks", _is_block(block, inputs, classes)
    for blocks in (engine.held, judge.habits.sample):
        widths = [block.points.shape[1] for block in blocks]
        yield "its blocks", widths == sorted(widths)
    starts = [*(block.start for block in engine.held), intake.waiting.start]
    yield "its positions", [block.stop for block in engine.held] == starts[1:]
    yield "its positions", not judge.inquiry or 0 <= judge.inquiry.onset <= intake.waiting.start

    table = GroupWatch(0.0).table
    for watch in (judge.suspicion.classes, judge.suspicion.sources):
        yield "its groups", _is(watch.table, table.dtype, len(table))
        yield "its groups", 0 <= watch.leader.group < len(table)
    if engine.tree:
        yield "its tree's rows", len(engine.tree.held) == len(engine.held)
        for points, block in zip(engine.tree.held, engine.held, strict=True):
            yield "its tree's rows", _is(points, np.float64, *block.points.shape)


def _is_network(network: Network, most_inputs: int, classes: int) -> bool:
    return (
        _is(network.first, np.float32, None, HIDDEN)
        and _is(network.second, np.float32, None, HIDDEN + 1)
        and 0 <= network.inputs <= most_inputs
        and 1 <= len(network.second) <= max(classes, 1)
    )


def _is_block(block: Block, most_inputs: int, classes: int) -> bool:
    heard = (block.testimony.live, block.testimony.lagging) if block.testimony else ()
    return (
        0 < block.rows <= BLOCK_ROWS
        and _is(block.labels, np.int64, block.rows)
        and _within(block.labels, classes)
        and _is(block.points, np.float32, block.rows, None)
        and block.points.shape[1] <= most_inputs
        and len(block.sources) in (0, block.rows)
        and all(_is_opinion(each, block.rows, classes) for each in (block.built_in, *heard))
    )


def _is_opinion(opinion: Opinion, rows: int, classes: int) -> bool:
    return (
        _is(opinion.classes, np.int64, rows)
        and _within(opinion.classes, classes)
        and _is(opinion.doubts, np.float32, rows)
    )


def _is(array: object, kind: Any, *shape: int | None) -> bool:
    """None stands for any length."""
    return (
        isinstance(array, np.ndarray)
        and array.flags.c_contiguous
        and (array.dtype, array.ndim) == (np.dtype(kind), len(shape))
        and all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True))
    )


def _within(numbers: np.ndarray[Any, Any], beyond: int) -> bool:
    return bool(((numbers >= 0) & (numbers < beyond)).all())
