"""The methods that are compared: driftsieve, River's detectors, and a clock."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.evaluation.scenario import SOURCE, Scenario
from driftsieve.evaluation.scoring import DRIFT_WINDOW, Call, Score, score_calls
from driftsieve.learners.network import Classes, Floats, Network
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.core import Monitor
from driftsieve.streams.batch import Batch
from driftsieve.streams.encoding import FeatureEncoder
from driftsieve.streams.generators import LABEL
from driftsieve.streams.scaling import Scaler

DRIFTSIEVE = "driftsieve"
CLOCK = f"Every {DRIFT_WINDOW:,} rows"
RIVER_DETECTORS = ("River DDM", "River ADWIN", "River HDDM-A")

_LEARNING_RATE = 0.02
_WARM_UP = 2000
_RELEARNING_ROWS = 1000


class Encoded(NamedTuple):
    points: Floats
    labels: Classes


def score_driftsieve(scenario: Scenario, *, with_learners: bool, **settings: Any) -> Score:
    source = SOURCE if SOURCE in scenario.records.columns else None
    monitor = Monitor(label=LABEL, source=source, epsilon_sample=0, **settings)
    outputs = monitor.update(scenario.records), monitor.finish()
    events = [event for output in outputs for event in output.events]
    score = score_calls([Call(e.position, e.type, e.attack, e.sources) for e in events], scenario)

    held = np.zeros(len(scenario.records), np.bool_)
    for route in (route for output in outputs for route in output.routes):
        held[route.start : route.stop] = route.event_id is not None
    named = np.zeros_like(held)
    for attack in scenario.attacks:
        named[attack.start : attack.stop] = True
    wrong, honest = scenario.made_wrong & named, ~scenario.touched
    errors = [reading.error_rate for reading in outputs[0].readings]
    figures = {
        "wrong": wrong.sum(),
        "wrong_held": (wrong & held).sum(),
        "honest": honest.sum(),
        "honest_held": (honest & held).sum(),
        "built_in_error": np.mean(errors),
        "label_noise": np.median([reading.label_noise for reading in outputs[0].readings]),
    }
    if with_learners:
        figures |= _learner_errors(scenario, ~held)
    score.sums.update({name: value.item() for name, value in figures.items()})
    return score


def score_baselines(scenario: Scenario) -> dict[str, Score]:
    """Each detector watches a network that learns from every row and is reset at each alarm."""
    from river import drift

    makers = (drift.binary.DDM, drift.ADWIN, drift.binary.HDDMA)
    (encoded,) = encode_alike(scenario.records)
    positions = {
        name: _alarms(make, encoded) for name, make in zip(RIVER_DETECTORS, makers, strict=True)
    }
    positions[CLOCK] = list(range(DRIFT_WINDOW - 1, len(scenario.records), DRIFT_WINDOW))
    return {
        name: score_calls([Call(at, "drift") for at in alarms], scenario)
        for name, alarms in positions.items()
    }


def _alarms(make_detector: Callable[[], Any], encoded: Encoded) -> list[int]:
    """A new network's first errors are not shown, and ADWIN's alarms on a fall do not count."""
    points, labels = encoded
    detector, network, alarms = make_detector(), Network.random(points.shape[1]), list[int]()
    start, shown_from = 0, _WARM_UP
    while start < len(labels):
        rows = slice(start, start + BLOCK_ROWS)
        wrong = network.learn(points[rows], labels[rows], _LEARNING_RATE).wrong
        for error in wrong.tolist():
            start += 1
            if start <= shown_from:
                continue
            before = getattr(detector, "estimation", None)
            detector.update(error)
            if detector.drift_detected and (before is None or detector.estimation > before):
                alarms.append(start - 1)
                detector, network = make_detector(), Network.random(points.shape[1])
                shown_from = start + _RELEARNING_ROWS
                break
    return alarms


def _learner_errors(scenario: Scenario, clean: NDArray[np.bool_]) -> dict[str, np.float64]:
    """A network's error on the unattacked rows, when it learns from each of three streams."""
    truth, attacked = encode_alike(scenario.unattacked, scenario.records)
    everything = np.ones_like(clean)
    lessons = {
        "error_unattacked": (truth, everything),
        "error_sieved": (attacked, clean),
        "error_unsieved": (attacked, everything),
    }
    errors = {
        name: learner_mistakes(truth, lesson, kept)[_WARM_UP:].mean()
        for name, (lesson, kept) in lessons.items()
    }
    live = Network.random(truth.points.shape[1]).learn(*truth, _LEARNING_RATE).classes
    return errors | {"error_continuous": np.mean((live != truth.labels)[_WARM_UP:])}


def learner_mistakes(truth: Encoded, lesson: Encoded, kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Where a network errs on `truth`, as it learns from the rows of `lesson` that are `kept`."""
    network, wrong = Network.random(lesson.points.shape[1]), []
    for start in range(0, len(kept), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        wrong.append(network.predict(truth.points[rows]) != truth.labels[rows])
        points, labels = lesson.points[rows][kept[rows]], lesson.labels[rows][kept[rows]]
        network.learn(points, labels, _LEARNING_RATE)
    return np.concatenate(wrong)


def encode_alike(*batches: Batch) -> list[Encoded]:
    """Running z-scores and indicators, with the same inputs for all the batches."""
    encoder = FeatureEncoder()
    features = [
        Batch(
            {name: column for name, column in b.columns.items() if name not in (LABEL, SOURCE)},
            len(b),
        )
        for b in batches
    ]
    for batch in features[1:]:
        encoder.encode(batch, 0)
    encoded = []
    for batch, labelled in zip(features, batches, strict=True):
        values, scaler = encoder.encode(batch, 0), Scaler()
        scaler.add_inputs(values, encoder.is_number)
        blocks = [values[start : start + BLOCK_ROWS] for start in range(0, len(values), BLOCK_ROWS)]
        points = np.concatenate([scaler.scale(block) for block in blocks])
        encoded.append(Encoded(points, labelled.column(LABEL).to_numpy().copy()))
    return encoded
