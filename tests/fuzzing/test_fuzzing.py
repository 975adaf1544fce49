import sys
from pathlib import Path
from subprocess import run

import pytest

from driftsieve.agents.checkpoints import Checkpoint
from driftsieve.errors import InputError
from driftsieve.topics.messages import decode_rows


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_spoilt_input_is_refused_or_read_within_the_caps():
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "--cases", "80"]
    result = run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "monitors: 0 of 80 cases failed" in result.stdout


def test_a_deeply_nested_message_is_refused():
    nested = b"\x81\xa1x" + b"\x91" * 100_000 + b"\x00"
    for decode in (decode_rows, Checkpoint.decode):
        with pytest.raises(InputError, match="recursion"):
            decode(nested)
