"""A real Prometheus on loopback, with the rules that we ship and short intervals."""

import json
import re
import shutil
import subprocess
import urllib.error
import urllib.parse
from contextlib import contextmanager, suppress
from pathlib import Path

from support.brokers import free_port
from support.commands import get, wait_for
from support.tools import missing

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = DEPLOY / "prometheus" / "rules.yml"


def program(name):
    """`prometheus` or `promtool`. Where there is none, CI fails and other machines skip."""
    if not (path := shutil.which(name)):
        missing(f"needs {name}, from the package prometheus")
    return path


def promtool(*arguments, text=None):
    command = [program("promtool"), *map(str, arguments)]
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def documented_metrics():
    """The names in the tables of docs/monitoring.md, which leave out their common start."""
    page = (DEPLOY.parent / "docs" / "monitoring.md").read_text()
    tables = page.partition("\n## Metrics\n")[2].partition("\n## ")[0]
    names = re.findall(r"^\| `(\w+)` \|", tables, re.MULTILINE)
    assert len(names) == len(set(names))
    return {f"driftsieve_{name}" for name in names}


class Prometheus:
    def __init__(self, address):
        self.address = address

    def ask(self, path, **parameters):
        """The data of one call of the HTTP API."""
        status, body = get(self.address, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def query(self, expression):
        """The labels and the value of each series, now."""
        found = self.ask("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def firing(self, name=None, **labels):
        """The labels of each firing alert that has this name and these labels."""
        wanted = (labels | {"alertname": name} if name else labels).items()
        alerts = [each for each in self.ask("alerts")["alerts"] if each["state"] == "firing"]
        return [each["labels"] for each in alerts if wanted <= each["labels"].items()]

    def wait_for_alert(self, name, **labels):
        return wait_for(lambda: self.firing(name, **labels), f"the alert {name} {labels}")[0]


@contextmanager
def prometheus(folder, **targets):
    """Scrapes the `host:port` lists given as `agent`, `verifier` and `drill`, up or not yet."""
    jobs = [
        {"job_name": f"driftsieve-{job}", "static_configs": [{"targets": list(addresses)}]}
        for job, addresses in targets.items()
    ]
    # A scrape must fit in its interval, even on a loaded machine.
    intervals = {"scrape_interval": "1s", "evaluation_interval": "250ms"}
    (folder := folder / f"prometheus-{(port := free_port())}").mkdir()
    settings = {"global": intervals, "rule_files": [str(RULES)], "scrape_configs": jobs}
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    server = Prometheus(f"127.0.0.1:{port}")
    command = [
        program("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={server.address}",
        "--scrape.discovery-reload-interval=100ms",
    ]

    def is_ready():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(urllib.error.URLError, ConnectionError):
            return get(server.address, "/-/ready")[0] == 200

    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        wait_for(is_ready, "Prometheus to start")
        yield server
    finally:
        process.kill()
        process.wait()
