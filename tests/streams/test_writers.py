import csv
import io
import os
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams.stream_helpers import meanings, read_table, saved, seeded

from driftsieve.errors import DriftsieveError
from driftsieve.streams.batch import Batch
from driftsieve.streams.writers import RowWriter, atomic_output


def written(columns, *batches):
    file = io.BytesIO()
    writer = RowWriter(file, columns)
    for batch in batches:
        writer.write(batch)
    return file.getvalue().decode()


@seeded
@given(st.lists(st.text('xé,;\t"\r\n ', max_size=5), max_size=8), st.integers(0, 8))
def test_written_cells_read_back_the_same(tmp_path, cells, cut):
    names = ["a;b", 'n "1"', "c,\nd"]
    rows = [[cell, str(number), cell[::-1]] for number, cell in enumerate(cells)]
    batch = Batch.of({name: [row[i] for row in rows] for i, name in enumerate(names)})
    text = written(names, batch.slice(0, cut), batch.slice(cut))
    assert list(csv.reader(io.StringIO(text, newline=""))) == [names, *rows]
    assert read_table(saved(tmp_path / "a.csv", text)) == [names, *rows]


def test_only_cells_that_need_quotes_get_them():
    batch = Batch.of({"b": ["1.50", "a b", "a,b"], "a": [1, None, 3], "unwanted": [0, 0, 0]})
    assert written(["a", "b", "absent"], batch) == 'a,b,absent\n1,1.50,\n,a b,\n3,"a,b",\n'


def test_the_header_is_there_without_rows():
    assert written(["a", "b"]) == "a,b\n"


def test_floats_lose_nothing():
    values = [0.1 + 0.2, 1e-300, -1.7976931348623157e308]
    lines = written(["a"], Batch.of({"a": values})).split()
    assert meanings(Batch.of({"a": lines[1:]}).column("a")) == values


def test_output_appears_only_at_the_end_with_ordinary_permissions(tmp_path):
    path = tmp_path / "out.csv"
    with atomic_output(path) as file:
        file.write(b"new")
        assert not path.exists()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode == saved(tmp_path / "ordinary", "").stat().st_mode


@pytest.mark.parametrize("failure", [KeyboardInterrupt, FileNotFoundError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = saved(tmp_path / "out.csv", "old")
    with pytest.raises(failure), atomic_output(path) as file:
        file.write(b"new")
        raise failure
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_link_stays_a_link_and_a_private_file_stays_private(tmp_path):
    target, link = saved(tmp_path / "target", "old"), tmp_path / "link"
    target.chmod(0o600)
    link.symlink_to(target)
    with atomic_output(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_written_not_replaced(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_output(path) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    assert path.is_fifo()


def test_a_descriptor_redirected_to_a_file_is_appended_to(tmp_path):
    with saved(tmp_path / "log", "old ").open("ab") as log:
        with atomic_output(Path(f"/dev/fd/{log.fileno()}")) as file:
            file.write(b"new")
        log.write(b" still open")
    assert (tmp_path / "log").read_text() == "old new still open"


@pytest.mark.parametrize(("name", "cause"), [("absent/a.csv", "No such file"), (".", "Is a dir")])
def test_errors_name_the_users_path(tmp_path, name, cause):
    with pytest.raises(DriftsieveError) as caught, atomic_output(tmp_path / name):
        pass
    assert str(caught.value).startswith(f"{tmp_path / name}: cannot be written: {cause}")
