"""Times reading and typing the cells of each file format, beside Arrow's parser alone.

python benchmarks/reading.py [--rows N]
"""

import argparse
import gzip
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import busy_stream

from driftsieve.streams.cells import read_cells, read_classes
from driftsieve.streams.concepts import Hyperplane
from driftsieve.streams.files import open_stream
from driftsieve.streams.paths import Choice
from driftsieve.streams.row_files import Parts, row_file
from driftsieve.streams.writers import RowWriter


def write_files(folder: Path, rows: int) -> dict[str, Path]:
    plain, writer = folder / "a.csv", None
    with plain.open("wb") as file:
        for batch in busy_stream(Hyperplane.random(np.random.default_rng(1000)), rows):
            writer = writer or RowWriter(file, list(batch.columns))
            writer.write(batch)
    (folder / "b.csv").write_bytes(plain.read_bytes().translate(bytes.maketrans(b",.", b";,")))
    (folder / "a.csv.gz").write_bytes(gzip.compress(plain.read_bytes(), 1))
    names = {"CSV": "a.csv", "CSV with decimal commas": "b.csv", "gzipped CSV": "a.csv.gz"}
    others = {"ARFF": "a.arff", "JSON Lines": "a.jsonl", "Parquet": "a.parquet"}
    for name in others.values():
        with (
            open_stream(plain) as stream,
            row_file(folder / name, stream.reader, Parts("label")) as out,
        ):
            for batch in stream:
                out.write(batch, np.arange(len(batch)))
    return {title: folder / name for title, name in (names | others).items()}


def read(path: Path) -> None:
    with open_stream(path, choice=Choice(("label",))) as stream:
        for batch in stream:
            for name, column in batch.columns.items():
                (read_classes if name == "label" else read_cells)(column)


def read_with_arrow(path: Path) -> None:
    types = pyarrow.csv.ConvertOptions(column_types={f"x{n}": pa.float64() for n in range(10)})
    for _ in pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(use_threads=False), None, types):
        pass


def least_seconds(reader, path: Path) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        reader(path)
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(Path(folder), rows)
        cases = {title: (read, path) for title, path in files.items()}
        cases["Arrow's CSV reader alone, with the types given"] = read_with_arrow, files["CSV"]
        print("| Input | Microseconds a row |\n|---|---|")
        for title, case in cases.items():
            print(f"| {title} | {least_seconds(*case) / rows * 1e6:.2f} |")


if __name__ == "__main__":
    main()
