import subprocess
import sys

HEAD = "from driftsieve.compiled import kernel\n"


def test_the_cache_is_used_until_a_kernel_two_files_away_changes(tmp_path):
    def write(name, imports, result):
        source = f"{HEAD}{imports}\n@kernel\ndef {name}():\n    return {result}\n"
        (tmp_path / f"{name}.py").write_text(source)

    def result_and_hits():
        script = "from outer import outer; print(outer(), len(outer.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path).split()

    write("inner", "", 1)
    write("middle", "from inner import inner", "inner()")
    write("outer", "from middle import middle", "middle()")
    assert [result_and_hits(), result_and_hits()] == [[b"1", b"0"], [b"1", b"1"]]
    write("inner", "", 2)
    assert result_and_hits() == [b"2", b"0"]
