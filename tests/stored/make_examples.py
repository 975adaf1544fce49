"""Writes an example of each stored format into a new folder, once, when a format changes.

PYTHONPATH=tests python tests/stored/make_examples.py tests/stored/format-N
"""

import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
from scipy.signal import lfilter
from support import user_model

from driftsieve import Monitor
from driftsieve.agents.checkpoints import _Head
from driftsieve.agents.tasks import _MonitorTaskState
from driftsieve.monitor.epsilon_watch import EpsilonWatch
from driftsieve.monitor.incidents import IncidentDesk, Sighting
from driftsieve.monitor.snapshots import encode_snapshot
from driftsieve.streams.batch import Batch
from driftsieve.streams.writers import RowWriter
from driftsieve.topics import messages
from driftsieve.topics.parts import Head

STORED_AT = 7250


def records():
    """Ordered records, so that there is a witness. A source lies, and then a burst comes on top."""
    rng, position = np.random.default_rng(0), np.arange(8500)
    level = lfilter([0.4], [1, -0.9], rng.normal(size=(2, 8500))).round(2)
    labels, senders = level.sum(axis=0) > 0, rng.integers(8, size=8500)
    lying = ((senders == 3) & (position >= 4000) & (position < 7300)) | (abs(position - 7200) < 120)
    columns = {"a": level[0], "b": level[1], "town": np.where(level[1] > 1, "north", "south")}
    more = {"label": labels ^ lying, "guess": labels, "build": ["v1"] * 8500, "sender": senders}
    return Batch.from_columns(columns | more)


def user_records():
    return user_model.records(np.full(3000, 8), np.full(3000, 9), ["v1"] * 3000)


def optional_parts(stream):
    """The tree, detectors by name, and the user's network."""
    with_tree = Monitor(learner="tree", error_detectors=["ADWIN(delta=0.01)"], warm_up=500)
    with_tree.update(stream.slice(0, 1250))
    with_user = Monitor(**user_model.SETTINGS, warm_up=500)
    (errors,) = with_user.update(user_records().slice(0, 1250)).user_errors
    rows = messages.UserErrorsMessage(
        version=errors.version,
        positions=errors.positions.tolist(),
        offsets=errors.positions.tolist(),
        times=(1000, 2000),
        predictions=errors.predictions,
        fields=errors.fields,
        points=messages.Doubles.of(errors.values),
    )
    with tempfile.TemporaryDirectory() as folder:
        network = user_model.network(Path(folder), 9)
    watch = EpsilonWatch(with_user.origin).using(["Threshold(threshold=0.05)"])
    watch.update(np.arange(2), np.array([0.01, 0.1]), network.digest)
    return {
        "monitor-with-tree": with_tree.snapshot(),
        "monitor-with-user": with_user.snapshot(),
        "user-errors": rows.encode(),
        "network": Head(first_part=messages.NetworkMessage.of(network).encode()).encode(),
        "user-epsilon-watch": encode_snapshot(watch),
    }


def main(folder):
    folder.mkdir()
    stream = records()
    monitor = Monitor(source="sender", prediction="guess", model_version="build", name="m")
    output = monitor.update(stream.slice(0, STORED_AT))
    group, snapshot = output.misclassified[-1], monitor.snapshot()
    rows = {"version": group.model.version, "positions": group.positions.tolist()}
    rows["offsets"] = rows["positions"]
    watch, desk = EpsilonWatch(monitor.origin), IncidentDesk(1, 0.1, 60)
    watch.update(np.arange(150), np.linspace(0.01, 0.001, 150))
    sighting = Sighting(next(e for e in output.events if e.type == "poisoning"), 1000, 2000, 500.0)
    incident = desk.add(sighting)
    task = encode_snapshot(_MonitorTaskState(snapshot, list(range(monitor.routed, STORED_AT))))
    head = _Head(watched="m", next_offset=STORED_AT, first_part=task, other_parts=[])
    points = messages.Matrix.of(group.points)
    examples = {
        "checkpoint": head.encode(),
        "epsilon-watch": encode_snapshot(watch),
        "incident-desk": encode_snapshot(desk),
        "events.jsonl": msgspec.json.Encoder().encode_lines(
            e for e in output.events if not e.detector
        ),
        "incident.json": msgspec.json.encode(incident),
        "model": messages.ModelMessage.of(group.model).encode(),
        "misclassified": messages.MisclassifiedMessage(
            **rows, model_offset=0, points=points
        ).encode(),
        "epsilon": messages.EpsilonMessage(**rows, epsilon=[0.001] * len(group.points)).encode(),
        "timeline": messages.TimelineMessage(readings=output.readings[:2]).encode(),
        "verdict": messages.SightingMessage(sighting=sighting).encode(),
    }
    for name, content in (examples | optional_parts(stream)).items():
        (folder / name).write_bytes(content)
    with (folder / "later-records.csv").open("wb") as file:
        RowWriter(file, list(stream.columns)).write(stream.slice(STORED_AT))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
