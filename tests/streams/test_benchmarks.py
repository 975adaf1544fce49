import gzip
import struct
import threading
import zipfile
import zlib
from ctypes.util import find_library
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.streams import n_baiot
from driftsieve.streams.batch import concat
from driftsieve.streams.benchmarks import BENCHMARKS, REAL, SYNTHETIC, open_benchmark
from driftsieve.streams.cells import read_classes
from driftsieve.streams.concepts import SEA

DATA = Path(__file__).parents[3] / "shared" / "data"

needs_libarchive = pytest.mark.skipif(not find_library("archive"), reason="needs libarchive")


def records(name, data, **choices):
    return concat(list(open_benchmark(name, data=data, **choices))).to_records()


def write(path, text):
    path.write_bytes(gzip.compress(text.encode()))
    return path


@pytest.mark.parametrize("benchmark", SYNTHETIC.values(), ids=SYNTHETIC)
def test_a_synthetic_benchmark_has_the_shape_of_its_row_in_the_table(benchmark):
    stream = open_benchmark(benchmark.name.lower(), 8000, seed=1)
    points, labels = stream.arrays_of(concat(list(stream)))
    assert points.shape == (8000, benchmark.features)
    assert set(labels) == set(range(benchmark.classes))
    assert (stream.kind, stream.drifts) == (benchmark.drift, [2000, 4000, 6000])
    assert list(benchmark.nominal) == [i for i, x in enumerate(points.T) if len(set(x)) < 6]
    assert benchmark.open().rows == benchmark.rows
    for drift in stream.drifts:
        before, after = stream.concept_at(drift - 1), stream.concept_at(drift + stream.width)
        assert np.mean(before.label(points) != after.label(points)) > 0.05
    made_up, false_labels = stream.arrays_of(
        stream.adversarial_rows(np.random.default_rng(0), 3000, 250)
    )
    assert np.mean(stream.concept_at(3000).label(made_up) != false_labels) >= 0.3


def test_the_four_classes_of_sea_are_bands_of_the_sum():
    points = np.array([[1, 2.9, 9], [2, 2.1, 0], [4, 4.1, 0], [6, 5.9, 0], [6, 6.1, 0]])
    assert SEA(8.0, classes=4).label(points).tolist() == [0, 1, 2, 2, 3]


@pytest.mark.parametrize(("name", "file"), [("higgs", "HIGGS.csv.gz"), ("susy", "SUSY.csv.gz")])
def test_the_physics_streams_have_their_label_first(name, file, tmp_path):
    table = np.random.default_rng(0).normal(size=(30, 1 + REAL[name].features))
    table[:, 0] = table[:, 0] > 0
    np.savetxt(tmp_path / file, table, delimiter=",")
    read = records(name, tmp_path)
    assert np.array_equal([list(row.values()) for row in read], np.roll(table, -1, axis=1))
    assert list(read[0])[-1] == "label"
    assert records(name, tmp_path / file, rows=7) == read[:7]


@pytest.mark.parametrize("prefix", ["f", ""])
def test_a_header_is_no_row(prefix, tmp_path):
    rows = "".join(f"{label}{',0.5' * 18}\n" for label in (0, 1, 1))
    header = ",".join(f"{prefix}{index}" for index in range(19))
    plain, headed = write(tmp_path / "a.gz", rows), write(tmp_path / "b.gz", f"{header}\n{rows}")
    assert [row["label"] for row in records("susy", headed)] == [0, 1, 1]
    assert records("susy", headed, rows=2) == records("susy", plain, rows=2)
    titled = write(tmp_path / "c.gz", f"SUSY{',' * 18}\n{header}\n-{',GeV' * 18}\n{rows}")
    assert records("susy", titled) == records("susy", plain)
    with pytest.raises(InputError, match="its class in the first column"):
        records("susy", write(tmp_path / "d.gz", f"{'f,' * 18}Label\n{rows}"))


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("SEA_G", {"rows": 1e4}),
        ("SEA_G", {"seed": 0.5}),
        ("SEA_G", {"seed": None}),
        ("susy", {"rows": "9"}),
    ],
)
def test_rows_and_seeds_are_whole_numbers(name, choice, tmp_path):
    with pytest.raises(InputError, match=f"{next(iter(choice))} from .* whole number"):
        open_benchmark(name, data=tmp_path, **choice)


def test_kddcup_has_three_text_columns_and_its_label_last(tmp_path):
    lines = [f"0,tcp,http,SF,{'0.50,' * 37}normal.", f"2,icmp,ecr_i,SF,{'1,' * 37}smurf."]
    (tmp_path / "kddcup.data").write_text("\n".join(lines))
    assert [
        (row["x1"], row["x40"], row["label"], len(row)) for row in records("kddcup", tmp_path)
    ] == [("tcp", 0.5, "normal.", 42), ("icmp", 1, "smurf.", 42)]


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")
def test_the_published_tenth_of_kddcup_loads():
    rows, classes = 0, set()
    for batch in open_benchmark("kddcup", data=DATA / "kddcup.data_10_percent.gz"):
        rows += len(batch)
        classes |= set(read_classes(batch.column("label")).values)
    assert (rows, len(classes)) == (494_021, 23)


def test_ecbdl14_is_arff_with_numbers_and_categories(tmp_path):
    kinds = ["real"] * 539 + ["{H,E,C}"] * 92 + ["{0,1}"]
    header = "".join(f"@attribute a{index} {kind}\n" for index, kind in enumerate(kinds))
    rows = "".join(f"{f'{label}.5,' * 539}{'H,' * 92}{label}\n" for label in (0, 1))
    write(tmp_path / "ecbdl14.arff.gz", f"@relation contacts\n{header}@data\n{rows}")
    assert [(row["x0"], row["x630"], row["label"]) for row in records("ecbdl14", tmp_path)] == [
        (0.5, "H", 0),
        (1.5, "H", 1),
    ]


def test_intel_lab_comes_in_order_of_time_without_readings_of_unknown_sensors(tmp_path):
    lines = [
        "2004-03-31 03:38:15.757551 2 1 122.153 -3.91901 11.04 2.03397",
        "2004-02-28 00:59:16.5 3 1 19.9884 37.0933  2.69964",
        "2004-02-28 00:59:16 4 58    ",
        "",
        "2004-02-28 01:00:00.25 5 7 19.3",
        "2004-02-28 01:00:01 6     ",
        "2004-02-28 01:00:02 7 65407 1 2 3 4",
    ]
    write(tmp_path / "data.txt.gz", "\r\n".join(lines))
    assert [list(row.values()) for row in records("intellab", tmp_path)] == [
        [3556, 4, "", "", "", "", 58],
        [3556.5, 3, 19.9884, 37.0933, "", 2.69964, 1],
        [3600.25, 5, 19.3, "", "", "", 7],
        [pytest.approx(13095.757551), 2, 122.153, -3.91901, 11.04, 2.03397, 1],
    ]
    write(tmp_path / "data.txt.gz", f"{lines[0]}\n\n{lines[1].replace(' ', ',')}\n")
    with pytest.raises(InputError, match=r"data.txt.gz, line 3: expected date, time"):
        records("intellab", tmp_path)


def rar(files):
    """A RAR 4 archive that stores its files as they are."""

    def block(kind, flags, body=b""):
        rest = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(rest) & 0xFFFF) + rest

    parts = [b"Rar!\x1a\x07\x00", block(0x73, 0, bytes(6))]
    for name, data in files.items():
        sizes = len(data), len(data), 2, zlib.crc32(data), 0, 20, 0x30, len(name), 0x20
        parts += [block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *sizes) + name.encode()), data]
    return b"".join([*parts, block(0x7B, 0)])


def traffic(*values):
    rows = [[f"f{index}" for index in range(115)], *([str(value)] * 115 for value in values)]
    return "".join(",".join(row) + "\n" for row in rows).encode()


def botnets(folder, **changes):
    members = {
        "demonstrate_structure.csv": traffic(),
        "Thermostat/benign_traffic.csv": traffic(8),
        "Doorbell/benign_traffic.csv": traffic(1, 2, 3),
        "Doorbell/gafgyt_attacks.rar": rar({"scan.csv": traffic(4), "udp.csv": traffic(5, 6)}),
        "Doorbell/mirai_attacks.rar": changes.get("mirai", rar({"scan.csv": traffic(7)})),
    }
    with zipfile.ZipFile(folder / REAL["iot"].source.file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return Path(archive.filename)


@needs_libarchive
def test_the_classes_of_each_iot_device_take_turns(tmp_path):
    packed = botnets(tmp_path)
    read = records("iot", tmp_path)
    assert [(row["f114"], row["label"]) for row in read] == [
        *[(1, "benign"), (4, "gafgyt_scan"), (5, "gafgyt_udp"), (7, "mirai_scan")],
        *[(2, "benign"), (6, "gafgyt_udp"), (3, "benign"), (8, "benign")],
    ]
    with zipfile.ZipFile(packed) as archive:
        archive.extractall(packed.with_suffix(""))
    packed.unlink()
    assert records("iot", tmp_path) == read


@pytest.mark.parametrize(
    ("mirai", "cause"),
    [
        (b"no archive" * 9, "mirai_attacks.rar: cannot be unpacked"),
        (rar({"ack.csv": traffic(1)})[:-100], "mirai_attacks.rar: cannot be unpacked"),
        (rar({"ack.csv": b"a,b\n1,2\n"}), "Doorbell/?, mirai_ack: this benchmark has 115 columns"),
        (rar({"ack.csv": traffic(*range(999))}), "unpacks to over 100,000 bytes"),
    ],
    ids=["no archive", "cut short", "other columns", "too large"],
)
@needs_libarchive
def test_a_faulty_iot_archive_is_named(mirai, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(n_baiot, "_LARGEST_DEVICE_BYTES", 100_000)
    with pytest.raises(InputError, match=cause):
        records("iot", botnets(tmp_path, mirai=mirai))


@pytest.mark.parametrize("name", REAL)
def test_a_missing_or_foreign_file_is_refused(name, tmp_path):
    with pytest.raises(InputError, match=r"from http.* and name it with --data"):
        open_benchmark(name, data=tmp_path)
    with pytest.raises(InputError, match=r"other\.csv\.gz"):
        records(name, write(tmp_path / "other.csv.gz", "1,2\n3,4\n"))


def test_an_unknown_name_lists_the_twelve():
    assert len(BENCHMARKS) == 12
    with pytest.raises(InputError, match=r"choose from HYP_I, .*, susy"):
        open_benchmark("poker")


def test_a_download_happens_once_and_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = write(tmp_path / "served.gz", "1" + ",0.5" * 18 + "\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    url, folder = f"http://127.0.0.1:{server.server_port}/served.gz", tmp_path / "data"
    susy = replace(REAL["susy"], source=replace(REAL["susy"].source, url=url))
    try:
        with pytest.raises(InputError, match="pass --download"):
            susy.open(data=folder)
        assert not folder.exists()
        susy.open(data=folder, download=True)
        served.unlink()
        assert concat(list(susy.open(data=folder, download=True))).to_records()[0]["label"] == 1
        with pytest.raises(DriftsieveError, match=r"cannot download .* 404"):
            susy.open(data=tmp_path / "other", download=True)
        assert not list((tmp_path / "other").iterdir())
    finally:
        server.shutdown()
        server.server_close()
