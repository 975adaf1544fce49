"""Runs driftsieve's commands as a user would: each in a process of its own, except by `call`."""

import re
import subprocess
import sys
import time
import urllib.error
import urllib.request

from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from driftsieve.cli import driftsieve

COMMAND = (sys.executable, "-m", "driftsieve")


def run(*arguments, cwd=None, timeout=200):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=timeout)


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def call(*arguments, **variables):
    """`succeed` in this process, which saves the command its start. Variables lack their prefix."""
    variables = {f"DRIFTSIEVE_{name}": str(value) for name, value in variables.items()}
    arguments = list(map(str, arguments))
    result = CliRunner().invoke(driftsieve, arguments, env=variables, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def refusal(*arguments, **options):
    """The one line with which a command fails."""
    result = run(*arguments, **options)
    assert result.returncode != 0, result.stdout
    said = re.sub("driftsieve is compiling.*\n", "", result.stderr)
    assert len(said.splitlines()) == 1, said
    return said


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def get(address, path):
    """The status and the text of a page at `host:port`."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(f"http://{address}{path}", timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


class Service:
    """An agent or a verifier worker in the background."""

    def __init__(self, log_path, *arguments):
        self.log_path = log_path
        with log_path.open("w") as log:
            command = [*COMMAND, *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=log_path.parent)

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_until_it_says(self, pattern):
        def said():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not has_ended, self.log
            return match

        return wait_for(said, f"{pattern!r} in {self.log_path}")

    @property
    def address(self):
        """The `host:port` of its metrics and probes."""
        return self.wait_until_it_says(r"metrics at http://(\S+)/metrics")[1]

    def metric(self, name, **labels):
        """The sum of the samples with these labels, or None if there is none."""
        families = text_string_to_metric_families(get(self.address, "/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        values = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return sum(values) if values else None

    def stop(self):
        self.process.terminate()
        assert self.process.wait(40) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()
