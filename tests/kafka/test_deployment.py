"""The commands, settings and probes in deploy/, run as processes of this machine.

Only addresses and paths are replaced, and the topic's name, since the broker is shared.
"""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
from contextlib import suppress
from pathlib import Path

import pytest
from support.brokers import free_port
from support.commands import Service, call, get, wait_for
from support.deployment import (
    compose_services,
    image_variables,
    instructions,
    kustomized,
    of_kind,
)
from support.prometheus import Prometheus, program
from support.secure_broker import PASSWORD, allow, printed_rights
from support.topics import epsilon_on, events_on, wait_until_committed

from driftsieve.topics.creation import Cluster

STORY = [("drift", None), ("poisoning", "instance"), ("poisoning", "concept")]


class Container(Service):
    """A process with a folder for its root, and free ports on loopback for its own."""

    def __init__(self, root, addresses):
        (root / "tmp").mkdir(parents=True)
        (root / "data").mkdir()
        self.root, self.log_path, self.process = root, root.with_suffix(".log"), None
        self.ports = {port: str(free_port()) for port in ("9471", "9472", "9090")}
        self._addresses = {"0.0.0.0": "127.0.0.1"} | self.ports | addresses

    def local(self, text):
        """All in one pass, so that nothing is replaced twice."""
        pattern = rf"\b({'|'.join(map(re.escape, self._addresses))})\b"
        pattern += r"|(?<![\w/.])/(etc|var|tmp|data|prometheus)\b"
        return re.sub(pattern, lambda m: self._addresses.get(m[0]) or f"{self.root}{m[0]}", text)

    def write(self, path, text):
        (path := Path(self.local(path))).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def start(self, command, variables):
        self._variables = {name: self.local(str(text)) for name, text in variables.items()}
        self._variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._files = self._lasting_files()
        with self.log_path.open("w") as log:
            self.process = self.execute(command, stdout=log, stderr=log)

    def start_image(self, arguments, variables, entry=None):
        # Kernels for the image's kind of CPU would have to be compiled first.
        built_in = {k: v for k, v in image_variables().items() if not k.startswith("NUMBA_CPU")}
        entry = entry or json.loads(*instructions("ENTRYPOINT"))
        self.start([*entry, *arguments], built_in | variables)

    def execute(self, command, **options):
        command = [command[0], *map(self.local, command[1:])]
        return subprocess.Popen(command, env=self._variables, cwd=self.root / "data", **options)

    def passes(self, command):
        assert self.process.poll() is None, self.log
        return self.execute(command, stderr=subprocess.DEVNULL).wait() == 0

    def status(self, port, path):
        assert self.process.poll() is None, self.log
        with suppress(urllib.error.URLError, ConnectionError):
            return get(f"127.0.0.1:{self.ports[str(port)]}", path)[0]

    def check_end(self, seconds):
        assert self.process.wait(seconds) == 0, self.log
        assert not re.search("Traceback|ERROR", self.log), self.log
        assert self._lasting_files() == self._files

    def _lasting_files(self):
        return {path for path in self.root.rglob("*") if not path.is_relative_to(self.root / "tmp")}


@pytest.fixture
def create(tmp_path):
    containers = []

    def create(name, addresses):
        containers.append(Container(tmp_path / f"{name}-{len(containers)}", addresses))
        return containers[-1]

    yield create
    for container in containers:
        if container.process:
            container.kill()
            print(container.log)


def stop_together(containers, seconds):
    for container in containers:
        container.process.send_signal(signal.SIGTERM)
    for container in containers:
        container.check_end(seconds)


def test_compose_tells_the_drift_from_the_attacks_and_fires_both_alerts(real, topic, create):
    services = compose_services("drill", REPLAY_RATE="1000000")

    def prepare(name):
        container = create(name, {"kafka:19092": real.bootstrap, "payments": topic})
        for mount in (each for each in services[name]["volumes"] if each["type"] == "bind"):
            source = Path(mount["source"])
            for file in source.iterdir() if source.is_dir() else [source]:
                path = Path(mount["target"], file.relative_to(source))
                container.write(str(path), container.local(file.read_text()))
        return container

    def up(name, *options):
        service = services[name]
        containers = [prepare(name) for _ in range(service.get("deploy", {}).get("replicas", 1))]
        for container in containers:
            command, variables = [*service["command"], *options], service["environment"]
            container.start_image(command, variables, service["entrypoint"])
        return containers

    def is_healthy(container, name):
        form, *command = services[name]["healthcheck"]["test"]
        assert form == "CMD"
        return container.passes(command)

    running = {name: up(name) for name in ("agent", "verifier")}
    server = prepare("prometheus")
    settings = server.root / "etc/prometheus/compose.yml"

    def resolved(match):
        targets = [f"127.0.0.1:{each.ports[match[2]]}" for each in running.get(match[1], [])]
        return f"static_configs: [{{ targets: {targets} }}]"

    lookups = r"dns_sd_configs: \[\{ names: \[(\w+)\], type: A, port: (\d+),.*"
    original = Path(services["prometheus"]["volumes"][0]["source"], settings.name).read_text()
    settings.write_text(re.sub(lookups, resolved, original))
    assert "dns_sd" not in settings.read_text()
    server.start([program("prometheus"), *services["prometheus"]["command"]], {})

    # Nothing makes the agents start after the replay, which creates the topic.
    first = running["agent"][0]
    wait_for(lambda: first.status(9471, "/livez") == 200, "the agent to listen")
    assert not is_healthy(first, "agent")
    (replay,) = up("replay")
    replay.check_end(120)
    (drill,) = up("drill", "--metrics-port=0", "--linger=0")
    for name, containers in running.items():
        for container in containers:
            wait_for(lambda c=container, n=name: is_healthy(c, n), f"a healthy {name}")

    wait_until_committed(real, f"driftsieve.{topic}", topic, (0, 1))
    for partition in (0, 1):
        events = [(e["type"], e.get("attack")) for e in events_on(real, topic, partition)]
        assert [each for each in events if each[0] in ("drift", "poisoning")] == STORY
        wait_for(lambda n=partition: epsilon_on(real, topic, n), "the worker's values")
    wait_for(lambda: server.status(9090, "/-/ready") == 200, "Prometheus")
    prometheus = Prometheus(f"127.0.0.1:{server.ports['9090']}")
    for alert in ("DriftsieveDrift", "DriftsievePoisoning"):
        prometheus.wait_for_alert(alert, monitor=topic)
    wait_for(lambda: len(prometheus.query("up == 1")) == 3, "a scrape of every service")
    drill.check_end(120)
    assert "PASSED" in drill.log
    grace = int(services["agent"]["stop_grace_period"].removesuffix("s"))
    stop_together([*running["agent"], *running["verifier"]], grace)


def test_pods_log_in_with_their_secrets_and_pass_their_probes(secure, topic, create):
    resources, authority = kustomized(), (secure.folder / "ca.pem").read_text()
    secrets = {}
    for user in ("agent", "verifier"):
        secure.set_password(user)
        secrets[f"driftsieve-{user}"] = {
            "username": user,
            "password": PASSWORD,
            "ca.pem": authority,
        }
    Cluster(secure.admin).ensure({topic: {}}, 1)
    place = ("--bootstrap", secure.admin.bootstrap, "--topic", topic)
    call("topics", *place, "--create")
    principals = (f"--principal={user}=User:{user}" for user in ("agent", "verifier"))
    rights = printed_rights(call("topics", *place, "--acls", *principals))
    for user in ("agent", "verifier"):
        allow(secure, user, *(right[1:] for right in rights if right[0] == user))
    call("replay", "sea", *place, "--rows", 3000, "--noise", 0.1)

    def value_of(variable, container):
        match variable.get("valueFrom"):
            case {"secretKeyRef": {"name": name, "key": key}}:
                return secrets[name][key]
            case {"resourceFieldRef": {"resource": "requests.cpu"}}:
                return container["resources"]["requests"]["cpu"]
        return variable["value"]

    def run(pod):
        (spec,), volumes = pod["containers"], {each["name"]: each for each in pod["volumes"]}
        addresses = {"kafka.example:9094": secure.address("LOGIN"), "payments": topic}
        container = create(spec["args"][0], addresses)
        for mount in spec["volumeMounts"]:
            match volumes[mount["name"]]:
                case {"secret": {"secretName": name}}:
                    files = secrets[name]
                case {"configMap": {"name": name}}:
                    texts = of_kind(resources, "ConfigMap")[name]["data"]
                    files = {key: container.local(text) for key, text in texts.items()}
                case _:
                    files = {}
            for name, text in files.items():
                container.write(f"{mount['mountPath']}/{name}", text)
        container.start_image(spec["args"], {v["name"]: value_of(v, spec) for v in spec["env"]})
        return container

    deployments = [each["spec"] for each in of_kind(resources, "Deployment").values()]
    pods = [each["template"]["spec"] for each in deployments if each["replicas"]]
    agent, verifier = containers = list(map(run, pods))
    for pod, container in zip(pods, containers, strict=True):
        (spec,) = pod["containers"]
        ports = {each["name"]: each["containerPort"] for each in spec["ports"]}
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            asked = ports[spec[probe]["httpGet"]["port"]], spec[probe]["httpGet"]["path"]
            wait_for(lambda c=container, a=asked: c.status(*a) == 200, f"the {probe}")
    wait_for(lambda: epsilon_on(secure.admin, topic), "the worker's values")
    stop_together(containers, pods[0]["terminationGracePeriodSeconds"])
    for container in (agent, verifier):
        assert all(isinstance(json.loads(line), dict) for line in container.log.splitlines())
        assert PASSWORD[:16] not in container.log
