"""A mistake gets one line that names it, a non-zero exit, and leaves nothing behind."""

import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import Service, get, refusal, succeed

FILES = {
    "rows.csv": "amount,fraud\n1,0\n2,1\n",
    "prices.csv": "x,price\n" + "".join(f"1,{n}.5\n" for n in range(1100)),
    "blank.csv": "x,y\n1,\n2,\n",
    "misspelt.toml": '[monitor]\ntopic = "t"\nlabel = "y"\nsorce = "s"\n',
    "broken.toml": "[kafka\n",
}
MISTAKES = {
    "scan absent.csv --label y": "absent.csv",
    "scan rows.csv --label frau": "'frau'",
    "scan rows.csv --label fraud --source who": "'who'",
    "scan rows.csv": "--label",
    "scan rows.csv --label fraud --colour": "--colour",
    "scan rows.csv --label fraud --warm-up 3": "warm_up must be between",
    "scan rows.csv --label fraud --ignore amount": "no column is left",
    "scan rows.csv --label fraud --clean ./rows.csv": "same file",
    "scan rows.csv --label fraud --report nowhere/r.html": "nowhere/r.html",
    "scan prices.csv --label price": "record 1,001",
    "scan blank.csv --label y": "no record has a label",
    "evaluate real": "needs --data",
    "evaluate --data .": "has no elecNorm.arff",
    "evaluate --stream ocean": "No stream 'ocean'",
    "scan rows.csv --label fraud --false-verdicts-per-million nan": "must be between",
    "replay sea --bootstrap localhost:1 --topic t --rate nan": "--rate",
    "scan rows.csv --label fraud --epsilon-detector EDDM": "EDDM takes only 0 and 1",
    "scan rows.csv --label fraud --network n.onnx": "needs a prediction field",
    "publish absent.onnx --bootstrap localhost:1 --topic t --ranges r.csv": "absent.onnx",
    "sieve": "No such command",
    "agent --topic t --label y": "--bootstrap",
    "agent --bootstrap localhost:1 --topic 'a b' --label y": "'a b' is no topic name",
    "agent --config absent.toml": "absent.toml",
    "agent --config misspelt.toml": "sorce",
    "agent --config broken.toml": "line 1",
    "agent --config misspelt.toml --topic t": "--topic cannot go with --config",
    "replay absent.csv --bootstrap localhost:1 --topic t": "absent.csv",
    "replay rows.csv --bootstrap localhost:1 --topic t --attack flip:0:9": "needs --label",
    "replay rows.csv --bootstrap localhost:1 --topic t --rows 5": "--rows is for generators",
    "replay sea --bootstrap localhost:1 --topic t --attack flip": "KIND:START:LENGTH",
    "replay sea --bootstrap localhost:1 --topic t --attack flop:1:2": "no attack 'flop'",
    "verifier --bootstrap kafka://localhost:1": "host:port",
}


@pytest.mark.parametrize("command", MISTAKES)
def test_mistake(command, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert MISTAKES[command] in refusal(*shlex.split(command), cwd=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == FILES


def test_an_unreachable_broker(tmp_path, tmp_path_factory, request):
    commands = ("agent --topic t --label y", "verifier", "replay sea --topic t", "demo")
    with socket.socket() as closed, ThreadPoolExecutor(len(commands)) as pool:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        waiting = *commands[0].split(), "--bootstrap", address, "--metrics-port=0"
        patient = Service(tmp_path_factory.mktemp("agent") / "log", *waiting, "--wait-at-start")
        request.addfinalizer(patient.kill)
        assert get(patient.address, "/livez") == (200, "ok\n")
        assert get(patient.address, "/readyz") == (503, "monitor t has yet to join its group\n")
        assert get(patient.address, "/healthz")[0] == 404
        assert patient.metric("driftsieve_monitor_up") == patient.metric("driftsieve_ready") == 0
        patient.process.terminate()
        for line in pool.map(
            lambda command: refusal(*command.split(), "--bootstrap", address, cwd=tmp_path),
            commands,
        ):
            assert f"no Kafka broker answered at {address}" in line
        assert patient.process.wait(40) == 0
        assert f"waiting to start: no Kafka broker answered at {address}" in patient.log
    assert list(tmp_path.iterdir()) == []


def test_help_lists_the_commands_and_loads_nothing_heavy():
    assert all(
        name in succeed("--help") for name in ("demo", "scan", "agent", "verifier", "replay")
    )
    command = [sys.executable, "-X", "importtime", "-m", "driftsieve", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True).stderr
    assert "click" in imports
    assert not [name for name in ("numpy", "numba", "torch", "faust") if name in imports]
