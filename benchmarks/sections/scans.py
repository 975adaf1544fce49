"""`scan` as a whole process: start-up, reading, and writing the events and the report."""

import shutil
from functools import partial

import msgspec
import pyarrow as pa
import pyarrow.parquet
from timing import cost_of

from driftsieve.evaluation.real_streams import DATA_SETS
from driftsieve.streams.files import open_stream
from sections import streams
from sections.sheet import Run, Table
from sections.streams import RIVER, RIVER_ROWS, hyperplane, rbf, river_rate, write_csv

PLAIN = "--no-epsilon"


def peers(run: Run) -> None:
    ratio = _beside_peers(run, "Hyperplane, 10 features", hyperplane, 2, run.rows(2_000_000))
    what = "`scan --no-epsilon` of 10 features, times River's rate"
    run.at_least(what, ratio, 45, needs_size=True)
    _beside_peers(run, "RandomRBF, 20 features, 10 classes", rbf, 10, run.rows(400_000))


def _beside_peers(run: Run, title: str, stream, classes: int, rows: int) -> float:
    file = write_csv(run.folder / "peers.csv", stream(rows))
    # They take turns, and each keeps its best, so that both meet the same load.
    turns = [(river_rate(file, run.rows(RIVER_ROWS)), run.scan(file, PLAIN)) for _ in range(2)]
    river, table = max(rate for rate, _ in turns), Table(title, "River")
    rate = table.add("`scan --no-epsilon`", rows, min(cost for _, cost in turns), river)
    routed = run.scan(file, PLAIN, "--clean=clean.csv", "--quarantine=quarantine.csv")
    table.add("with `--clean` and `--quarantine`", rows, routed, river)
    table.add("with `--learner tree`", rows, run.scan(file, PLAIN, "--learner=tree"), river)
    table.add("`scan`, with epsilon\\*", rows, run.scan(file), river)
    table.add_peer(RIVER, river, river)
    if run.moa:
        source = f"(ArffFileStream -f {streams.as_arff(file, classes)})"
        task = f"EvaluateInterleavedTestThenTrain -l trees.HoeffdingAdaptiveTree -s {source}"
        moa = cost_of("java", "-cp", run.moa, "moa.DoTask", f"{task} -f 9999999")
        table.add("MOA's adaptive tree alone", rows, moa, river)
    return rate / river


def lengths(run: Run) -> None:
    table, costs = Table("`scan --no-epsilon` of Hyperplane"), []
    for rows in map(run.rows, (100_000, 1_000_000, 10_000_000)):
        file = write_csv(run.folder / "long.csv", hyperplane(rows))
        costs.append(run.scan(file, PLAIN))
        report_mb = (run.folder / "report.html").stat().st_size / 1e6
        table.add(f"A file of {file.stat().st_size / 1e6:,.0f} MB", rows, costs[-1])
        file.unlink()
    *_, short, long = costs
    time, memory = long.cpu_seconds / short.cpu_seconds, long.peak_mb / short.peak_mb
    run.at_most("Ten times the rows, times the CPU time", time, 10, needs_size=True)
    run.at_most("Ten times the rows, times the peak memory", memory, 1.05, needs_size=True)
    run.at_most(f"The report of {rows:,} rows, MB", report_mb, 3, needs_size=True)


def shapes(run: Run) -> None:
    table = Table("`scan --no-epsilon`", "River")
    for name, stream, rows, river_rows in (
        ("3 features", lambda rows: hyperplane(rows, 3), 1_000_000, 10_000),
        ("100 features", lambda rows: hyperplane(rows, 100), 200_000, 2000),
        ("1,000 features", lambda rows: hyperplane(rows, 1000), 20_000, 400),
        ("20 features, 2 classes", lambda rows: rbf(rows, 2), 400_000, 5000),
        ("20 features, 100 classes", lambda rows: rbf(rows, 100), 200_000, 1000),
        ("5 texts and 5 numbers", streams.with_texts, 400_000, 10_000),
    ):
        rows = max(run.rows(rows), 4000)
        file = write_csv(run.folder / "shape.csv", stream(rows))
        table.add(name, rows, run.scan(file, PLAIN), river_rate(file, run.rows(river_rows)))


def formats(run: Run) -> None:
    rows = run.rows(400_000)
    plain, data = run.folder / "f.csv", streams.table_of(hyperplane(rows))
    text = write_csv(plain, hyperplane(rows)).read_bytes()
    (run.folder / "f.tsv").write_bytes(text.replace(b",", b"\t"))
    (run.folder / "commas.csv").write_bytes(text.translate(bytes.maketrans(b",.", b";,")))
    (run.folder / "f.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(data.to_pylist()))
    pyarrow.parquet.write_table(data, run.folder / "f.parquet")
    with plain.open("rb") as source, pa.output_stream(run.folder / "f.csv.gz") as packed:
        shutil.copyfileobj(source, packed)

    table = Table("`scan --no-epsilon` of Hyperplane as")
    for name, file in {
        "CSV": plain,
        "CSV with tabs": "f.tsv",
        "CSV with decimal commas": "commas.csv",
        "CSV in gzip": "f.csv.gz",
        "ARFF": streams.as_arff(plain, 2),
        "JSON Lines": "f.jsonl",
        "Parquet": "f.parquet",
    }.items():
        table.add(name, rows, run.scan(file, PLAIN))
    with plain.open("rb") as source:
        table.add("CSV on standard input", rows, run.scan("-", PLAIN, stdin=source))


def real(run: Run) -> None:
    if not run.data:
        print("\nThe public data sets were not timed: give --data.")
        return
    table = Table("Public data")
    for name, (file, header) in DATA_SETS.items():
        with open_stream(run.data / file, header=header) as stream:
            rows, label = sum(map(len, stream)), stream.columns[-1]
        options = (run.data / file, "--header" if header else "--no-header")
        scan = partial(run.scan, *options, label=label, passes=3 if name == "electricity" else 1)
        table.add(f"{name}, `--no-epsilon`", rows, cost := scan(PLAIN))
        if name == "kdd99":
            run.at_most("`scan --no-epsilon` of KDD99, seconds", cost.wall_seconds, 10)
        if name == "electricity":
            table.add(f"{name}, with epsilon\\*", rows, whole := scan())
            what = "`scan` of Electricity with epsilon\\*, times the time without"
            run.at_most(what, whole.wall_seconds / cost.wall_seconds, 3)
