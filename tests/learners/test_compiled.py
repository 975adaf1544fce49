"""The kernels' cache. A run is a fresh import of modules in a folder of their own."""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numba
import pytest

from driftsieve import compiled, kernel_cache

NOBODY = 65534
COMPILED, CACHED = (1, False), (1, True)


class Install:
    def __init__(self, root):
        self.source, self.home, self.temporary = (root / name for name in ("src", "home", "tmp"))
        for folder in (self.source, self.home, self.temporary):
            folder.mkdir(0o755)
        self.temporary.chmod(0o1777)
        self.write("outer", "", 1)

    def write(self, name, imports, result):
        head = f"from driftsieve.compiled import kernel\n{imports}\n"
        (self.source / f"{name}.py").write_text(f"{head}@kernel\ndef {name}(): return {result}\n")

    def run(self):
        """The result, and whether it came from the cache."""
        kernel_cache._writable_folder.cache_clear()
        kernel_cache._say_compiling.cache_clear()
        compiled._text_digest.cache_clear()
        importlib.invalidate_caches()
        try:
            outer = importlib.import_module("outer").outer
            return outer(), bool(outer.stats.cache_hits)
        finally:
            for name in ("outer", "middle", "inner", "limits"):
                sys.modules.pop(name, None)
                compiled._DIGESTS.pop(name, None)

    @contextmanager
    def read_only(self, *others):
        """Root may write anywhere, so it becomes a user who may not."""
        is_root = os.geteuid() == 0
        folders = [each for top in (self.source, *others) for each in top.glob("**/")]
        if is_root:
            os.chown(self.home, NOBODY, NOBODY)
        for folder in folders:
            folder.chmod(0o555)
        os.seteuid(NOBODY if is_root else os.geteuid())
        try:
            yield
        finally:
            os.seteuid(os.getuid())
            for folder in folders:
                folder.chmod(0o755)


def kept_in(folder):
    return list(folder.rglob("outer.outer-*"))


@pytest.fixture
def install(monkeypatch):
    numba.njit(lambda: 0)()  # The compiler's own imports may be out of another user's reach.
    root = Path(tempfile.mkdtemp())
    root.chmod(0o755)
    install = Install(root)
    monkeypatch.syspath_prepend(install.source)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(tempfile, "tempdir", str(install.temporary))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(install.home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    yield install
    shutil.rmtree(root)


def test_the_cache_is_used_until_a_kernel_or_a_constant_two_files_away_changes(install):
    (install.source / "limits.py").write_text("MOST = 1")
    install.write("inner", "from limits import MOST", "MOST")
    install.write("middle", "from inner import inner", "inner()")
    install.write("outer", "from middle import middle", "middle()")
    assert [install.run(), install.run()] == [COMPILED, CACHED]
    install.write("inner", "from limits import MOST", "2 * MOST")
    assert install.run() == (2, False)
    (install.source / "limits.py").write_text("MOST = 3")
    assert install.run() == (6, False)
    assert len(kept_in(install.source)) == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b.replace(b"ELF", b"ELK")]
)
def test_a_damaged_file_is_compiled_again_and_mended(install, damage):
    install.run()
    (file,) = kept_in(install.source)
    file.write_bytes(damage(file.read_bytes()))
    assert [install.run(), install.run()] == [COMPILED, CACHED]


def test_a_read_only_install_uses_the_kernels_that_it_came_with(install):
    install.run()
    with install.read_only(install.home, install.temporary):
        assert install.run() == CACHED


@pytest.mark.parametrize(("locked", "used"), [((), "home"), (("home",), "temporary")])
def test_a_read_only_install_keeps_its_kernels_elsewhere(install, locked, used):
    with install.read_only(*(getattr(install, name) for name in locked)):
        assert [install.run(), install.run()] == [COMPILED, CACHED]
    assert kept_in(getattr(install, used))


def test_with_nowhere_to_write_each_run_compiles_and_says_what_to_do(install, caplog):
    with install.read_only(install.home, install.temporary):
        assert [install.run(), install.run()] == [COMPILED, COMPILED]
    assert "Set NUMBA_CACHE_DIR" in caplog.text


def test_the_folder_that_the_user_names_comes_first(install, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(install.home / "named"))
    assert [install.run(), install.run()] == [COMPILED, CACHED]
    assert kept_in(install.home / "named") and not kept_in(install.source)


@pytest.mark.parametrize("mode", [0o775, 0o757])
def test_a_folder_that_others_can_write_is_neither_read_nor_written(install, mode):
    install.run()
    (file,) = kept_in(install.source)
    file.parent.chmod(mode)
    assert install.run() == COMPILED
    assert kept_in(install.home)


@pytest.mark.parametrize("fault", ["writable", "another's"])
def test_a_file_that_another_user_could_have_written_is_not_read(install, fault):
    install.run()
    (file,) = kept_in(install.source)
    if fault == "writable":
        file.chmod(0o666)
    elif os.geteuid() == 0:
        os.chown(file, NOBODY, NOBODY)
    else:
        pytest.skip("only root can give a file away")
    assert [install.run(), install.run()] == [COMPILED, CACHED]


def test_first_runs_at_once_each_say_so_once_and_leave_a_sound_cache(install):
    def start(*values):
        script = f"from outer import *; print(*map(twice, {values}), len(twice.stats.cache_hits))"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", script], cwd=install.source, **pipes)

    install.write("outer", "@kernel\ndef twice(x): return 2 * x", 1)
    told = [run.communicate() for run in [start(1, 0.25), start(0.25, 1)]]
    assert [out.split()[:2] for out, _ in told] == [["2", "0.5"], ["0.5", "2"]]
    assert max(said.count("is compiling") for _, said in told) == 1
    assert start(1, 0.25).communicate() == ("2 0.5 2\n", "")
