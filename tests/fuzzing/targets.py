"""Every parser and decoder of ours, with sound inputs to start from.

Each may refuse its input with an `InputError`, and must raise nothing else.
"""

import gzip
import io
import json
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fuzzing.mutations import spoil_bytes, spoil_packed, spoil_snapshot

from driftsieve import Monitor, detectors
from driftsieve.errors import InputError
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.streams import text_file
from driftsieve.streams.cells import read_cells
from driftsieve.streams.files import open_stream
from driftsieve.streams.paths import Choice
from driftsieve.streams.row_files import Parts, row_file
from driftsieve.topics import messages
from driftsieve.topics.parts import Head

TESTS = Path(__file__).parents[1]
RECORDS = [{"y": n % 2, "x": n / 7, "card": {"city": "a b"}, "items": [n]} for n in range(6)]
ROWS = "".join(f'{n},{n / 7},"a, b",{n % 2}\n' for n in range(9))
ARFF = """% c\n@relation r\n@attribute x real
@attribute 'a b' {p,\n'q r'}\n@attribute y {0,1}\n@data
1.5,p,0\n2.5,'q r',1,\n3,p,0\n4,p,1\n5,p,0\n{0 2,1 'q r'},{2}\n?,"p",0 % c\n"""


class Target(NamedTuple):
    examples: list[bytes]
    spoil: Callable
    read: Callable[[bytes], object]


def stored(name):
    return (TESTS / "stored" / name).read_bytes()


@contextmanager
def in_use():
    """A forged figure may make nonsense of later arithmetic, but must reach no wrong memory."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ArithmeticError, ValueError):
        pass


def _table(name, *examples):
    def read(data):
        Path(name).write_bytes(data)
        text_file.BLOCK_BYTES = 40 + len(data) // 8
        output = Path("out." + ("csv", "jsonl", "parquet", "arff")[len(data) % 4])
        with (
            open_stream(name, choice=Choice(("y",)) if len(data) % 3 else None) as stream,
            row_file(output, stream.reader, Parts("y")) as file,
        ):
            for batch in stream:
                assert all(len(read_cells(c).numbers) == len(batch) for c in batch.columns.values())
                file.write(batch, np.arange(0, len(batch), 2))

    return Target([e if isinstance(e, bytes) else e.encode() for e in examples], spoil_bytes, read)


def csv():
    european = "sep=;\r\nSales\r\n\r\nx;y;\r\n" + "1.234,5;1;\r\n0,5;0;\r\n" * 6
    return _table("in.csv", ",x,city,y\n" + ROWS, ROWS, european, "x\ty\n" + "1.5\t0\n" * 20)


def arff():
    return _table("in.arff", ARFF)


def json_lines():
    return _table("in.jsonl", "".join(json.dumps(record) + "\n" for record in RECORDS))


def parquet():
    pq.write_table(pa.Table.from_pylist(RECORDS), file := io.BytesIO(), store_schema=False)
    pq.write_table(pa.Table.from_pylist(RECORDS), with_schema := io.BytesIO(), compression="none")
    return _table("in.parquet", file.getvalue(), with_schema.getvalue())


def unnamed():
    return _table("in", gzip.compress(ROWS.encode(), mtime=0), ARFF, json.dumps(RECORDS[0]))


def ranges():
    from driftsieve.networks.ranges_file import read_ranges

    def read(data):
        Path("ranges").write_bytes(data)
        read_ranges(Path("ranges"))

    examples = [b"feature,low,high\na,0,1\nb,-5,1e3\n", b'{"name": "a", "min": 0, "max": 1}\n']
    return Target(examples, spoil_bytes, read)


def onnx():
    from driftsieve.networks.onnx_file import read_onnx

    def read(data):
        Path("network.onnx").write_bytes(data)
        read_onnx(Path("network.onnx"))

    files = sorted((TESTS / "networks/exports").glob("*.onnx"))
    return Target([file.read_bytes() for file in files], spoil_bytes, read)


def _records(kind, example):
    from driftsieve.topics.reader import Record
    from driftsieve.topics.records import Decoder

    decoder = Decoder(kind, Choice(("y",), ("x", "card", "items")))
    list(decoder.decode([Record(0, 0, None, example, [])] * 60))

    def read(data):
        """A record that cannot be used is a dead letter, and never an error."""
        try:
            for each in decoder.decode([Record(0, 0, None, it, []) for it in (example, data)]):
                list(map(read_cells, each.batch.columns.values()))
        except InputError as error:
            raise AssertionError(error) from error

    return Target([example], spoil_bytes, read)


def json_records():
    return _records("json", json.dumps({"y": 1, "x": 0.5, "card": {"city": "a"}}).encode())


def arrow_records():
    table, sink = pa.Table.from_pylist(RECORDS), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return _records("arrow", sink.getvalue())


def _either(data, rng):
    return rng.choice([spoil_bytes, spoil_packed, spoil_packed])(data, rng)


def topic_messages():
    from driftsieve.agents.checkpoints import Checkpoint

    readers = [
        lambda data: messages.decode(data, messages.ModelMessage).model(),
        lambda data: messages.decode(data, messages.NetworkMessage).network(),
        lambda data: messages.decode(data, messages.UserErrorsMessage).errors(),
        lambda data: messages.decode(data, messages.EpsilonMessage),
        lambda data: messages.decode(data, messages.TimelineMessage),
        lambda data: messages.decode(data, messages.SightingMessage),
        lambda data: messages.decode(data, Head),
        messages.decode_rows,
        Checkpoint.decode,
    ]

    def read(data):
        for reader in readers:
            try:
                reader(data)
            except InputError:
                continue

    names = ("model", "misclassified", "user-errors", "epsilon", "timeline", "verdict", "network")
    examples = [stored(f"format-2/{name}") for name in names] + [stored("checkpoint-2/value")]
    return Target([*examples, messages.decode(examples[6], Head).first_part], _either, read)


def monitors():
    from driftsieve.agents.tasks import _MonitorTaskState

    examples = [stored(f"format-2/monitor-with-{name}") for name in ("tree", "user")]
    for folder in ("format-1", "format-2"):
        part = messages.decode(stored(f"{folder}/checkpoint"), Head).first_part
        examples.append(decode_snapshot(part, _MonitorTaskState).monitor)
    with open_stream(TESTS / "stored/format-2/later-records.csv") as stream:
        later = next(iter(stream)).slice(0, 300)
    # Labels in runs call a witness, and a warm-up that is not over has state of its own.
    rows = np.arange(750)
    columns = {"x": np.sin(rows / 20), "t": [f"t{n % 3}" for n in rows], "label": rows // 30 % 3}
    for count in (250, 750):
        monitor = Monitor(warm_up=500)
        monitor.update({name: values[:count] for name, values in columns.items()})
        examples.append(monitor.snapshot())

    def read(data):
        monitor = Monitor.restore(data)
        with in_use():
            monitor.update(columns if "t" in monitor.feature_names() else later)
            monitor.remarks(), monitor.finish()

    return Target(examples, spoil_snapshot, read)


def scalar_detectors():
    errors = (np.random.default_rng(0).random(400) < 0.3).astype(float)
    names = ["DDM", "EDDM", "ECDD", "FHDDM", "RDDM", "WSTD", "ADWIN", "KSWIN", "PageHinkley"]
    names += ["HDDMA", "HDDMW", "MannWhitneyU", "Threshold", "Crowding"]
    made = [getattr(detectors, name)() for name in names]
    for detector in made:
        detector.update_many(errors)

    def read(data):
        detector = decode_snapshot(data, detectors.ScalarDetector)
        with in_use():
            detector.update_many(errors)

    return Target(list(map(encode_snapshot, made)), spoil_snapshot, read)


def rrbm_dd():
    points = np.random.default_rng(0).random((700, 3))
    detector, labels = detectors.RRBMDD(), points.argmax(axis=1)
    detector.update_many(points, labels)

    def read(data):
        restored = decode_snapshot(data, detectors.RRBMDD)
        with in_use():
            restored.update_many(points[:300], labels[:300])

    return Target([encode_snapshot(detector)], spoil_snapshot, read)


def trees():
    from driftsieve.learners.tree import HoeffdingAdaptiveTree

    points = np.random.default_rng(0).integers(0, 3, (900, 3)).astype(float)
    tree, labels = HoeffdingAdaptiveTree(nominal=[1], grace_period=30), points.argmax(axis=1)
    tree.learn(points, labels)

    def read(data):
        restored = decode_snapshot(data, HoeffdingAdaptiveTree)
        with in_use():
            restored.test_then_train(points[:200], 2 - labels[:200])

    return Target([encode_snapshot(tree)], spoil_snapshot, read)


def task_states():
    from driftsieve.agents import join_task, joined_tasks, tasks
    from driftsieve.monitor.epsilon_watch import EpsilonWatch
    from driftsieve.monitor.incidents import IncidentDesk

    kinds = {
        "format-1/epsilon-watch": EpsilonWatch,
        "format-2/user-epsilon-watch": EpsilonWatch,
        "format-2/incident-desk": IncidentDesk,
        "records-1/arrow-task": tasks._MonitorTaskState,
        "join-1/join": join_task._State,
        "join-1/features": joined_tasks._FeatureState,
        "join-1/monitor": joined_tasks._JoinedState,
    }

    def read(data):
        for kind in dict.fromkeys(kinds.values()):
            try:
                state = decode_snapshot(data, kind)
            except InputError:
                continue
            if kind is EpsilonWatch:
                with in_use():
                    state.update(np.arange(250), np.full(250, 0.1))

    return Target(list(map(stored, kinds)), spoil_snapshot, read)


_FILES = (csv, arff, json_lines, parquet, unnamed, ranges, onnx)
_MESSAGES = (json_records, arrow_records, topic_messages)
_STATE = (monitors, scalar_detectors, rrbm_dd, trees, task_states)
TARGETS = {make.__name__: make for make in (*_FILES, *_MESSAGES, *_STATE)}
