"""Streams for the tests, and a way to gather all that a monitor says of one."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from driftsieve.streams.attacks import Attack, inject
from driftsieve.streams.batch import concat
from driftsieve.streams.generators import GeneratedStream
from driftsieve.streams.writers import RowWriter

REAL_DATA = Path(__file__).parents[3] / "shared" / "data"

DRIFT, FLIPS, BURST = 4000, Attack("flip", 7000, 2500, 0.2), Attack("concept", 12_000, 250)
EVENTFUL_ROWS = 14_000


def real_file(name):
    if not (REAL_DATA / name).exists():
        pytest.skip(f"needs the public data set {name}")
    return REAL_DATA / name


def attacked(family, rows, *, drifts=(), attacks=(), noise=0.0, seed=0):
    """One batch, and which of its rows the attacker touched."""
    stream = GeneratedStream(family, rows, drifts=drifts, noise=noise, seed=seed)
    rivals = stream.adversarial_rows
    parts = list(inject(stream, attacks, label="label", seed=seed, adversarial_rows=rivals))
    return concat([part.batch for part in parts]), np.concatenate([part.poisoned for part in parts])


def eventful(seed=0, family="hyperplane"):
    return attacked(family, EVENTFUL_ROWS, drifts=[DRIFT], attacks=[FLIPS, BURST], seed=seed)


def write_csv(path, batch):
    with path.open("wb") as file:
        RowWriter(file, list(batch.columns)).write(batch)
    return path


def read_events(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@dataclass
class Told:
    """A monitor's outputs, in a form that does not show where the batches were cut."""

    events: list = field(default_factory=list)
    holders: list = field(default_factory=list)
    """For each position, the id of the event that holds it, or None."""
    sampled: list = field(default_factory=list)
    readings: list = field(default_factory=list)

    def add(self, output):
        self.events += output.events
        self.readings += map(repr, output.readings)
        for route in output.routes:
            assert route.start == len(self.holders) < route.stop
            self.holders += [route.event_id] * (route.stop - route.start)
        for group in output.misclassified:
            weights = hash(tuple(part.tobytes() for layer in group.model.layers for part in layer))
            for position, point in zip(group.positions.tolist(), group.points, strict=True):
                self.sampled.append((position, group.model.version, weights, point.tobytes()))
        return self

    def of_type(self, *types):
        return [event for event in self.events if event.type in types]

    @property
    def verdicts(self):
        return [(event.type, event.attack) for event in self.of_type("drift", "poisoning")]

    @property
    def quarantined(self):
        return np.array([holder is not None for holder in self.holders])


def watch(monitor, data):
    return Told().add(monitor.update(data)).add(monitor.finish())
