"""What a command loads decides how soon it starts, and can be checked without a clock."""

import subprocess
import sys

from support.streams import attacked, write_csv

from driftsieve.cli import COMMANDS

SCRIPT = """
import sys
from driftsieve.cli import main
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as end:
        assert not end.code
print(*sys.modules)
"""


def loaded_by(*lines, cwd=None):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, *lines], cwd=cwd, text=True)
    return set(output.splitlines()[-1].split())


def test_no_help_loads_a_large_library():
    loaded = loaded_by(*(f"{command} --help" for command in COMMANDS))
    assert "driftsieve.cli.scan" in loaded
    assert not loaded & {"numpy", "pyarrow", "numba", "torch", "faust", "confluent_kafka", "rich"}


def test_status_loads_nothing_that_only_judging_needs():
    script = "from driftsieve.operating import following, status_text; import sys"
    command = [sys.executable, "-c", f"{script}; print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True).split()
    assert not {"numba", "pandas", "pyarrow", "torch", "faust"}.intersection(loaded)


def test_a_scan_with_cached_kernels_loads_no_compiler_and_no_library_that_it_can_do_without(
    tmp_path,
):
    write_csv(tmp_path / "a.csv", attacked("hyperplane", 3000)[0])
    scan = "scan a.csv --label label --no-epsilon"
    loaded_by(scan, cwd=tmp_path)
    loaded = loaded_by(scan, cwd=tmp_path)
    assert "<svg" in (tmp_path / "a-report.html").read_text()
    unneeded = {"numba.np.linalg", "matplotlib", "pandas", "torch", "river", "scipy.stats"}
    assert "numba" in loaded and not loaded & unneeded


def test_a_module_that_a_scan_puts_off_still_works_and_a_caller_keeps_its_exit_status():
    script = """
import sys
from driftsieve.cli import main
sys.argv[1:] = "scan", "--help"
try:
    main()
except SystemExit:
    import numpy.testing
    assert "unittest" not in sys.modules
    numpy.testing.assert_equal(1, 1)
    sys.exit(7)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 7
