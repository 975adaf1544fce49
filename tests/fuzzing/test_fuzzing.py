import sys
from pathlib import Path
from subprocess import run

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_spoilt_input_is_refused_or_read_within_the_caps():
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "--cases", "80"]
    result = run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "monitors: 0 of 80 cases failed" in result.stdout
