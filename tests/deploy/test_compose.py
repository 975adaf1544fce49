"""compose.yaml as Compose reads it, and the image that it builds."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml
from support.brokers import VERSION
from support.deployment import (
    DEPLOY,
    ROOT,
    compose_services,
    image_variables,
    instructions,
    try_compose,
)

from driftsieve.cli import driftsieve


@pytest.fixture(scope="module")
def services():
    return compose_services("*")


def ours(services):
    return [each for each in services.values() if each["image"].startswith("driftsieve:")]


def arguments_of(service):
    return (service["entrypoint"] or [])[1:] + service["command"]


def parse(name, *arguments):
    """Raises if the command would refuse them."""
    driftsieve.get_command(None, name).make_context(name, list(arguments))


@pytest.mark.parametrize("variables", [{}, {"GRAFANA_PASSWORD": ""}])
def test_there_is_no_default_password(variables):
    result = try_compose(**variables)
    assert result.returncode != 0
    assert "GRAFANA_PASSWORD" in result.stderr


def test_ports_are_published_on_loopback_alone(services):
    ports = [(name, port) for name, each in services.items() for port in each.get("ports", [])]
    assert sorted((name, port["host_ip"], port["published"]) for name, port in ports) == [
        ("grafana", "127.0.0.1", "3000"),
        ("kafka", "127.0.0.1", "9092"),
        ("prometheus", "127.0.0.1", "9090"),
    ]
    assert not [each for each in services.values() if "network_mode" in each]


def test_kafka_is_the_tested_release_and_advertises_its_published_port():
    kafka = compose_services(KAFKA_PORT="29092")["kafka"]
    assert kafka["image"] == f"apache/kafka:{VERSION}"
    (port,) = kafka["ports"]
    assert f"OUTSIDE://0.0.0.0:{port['target']}" in kafka["environment"]["KAFKA_LISTENERS"]
    inside = tomllib.loads((DEPLOY / "driftsieve.toml").read_text())["kafka"]["bootstrap"]
    advertised = kafka["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert advertised == f"INSIDE://{inside},OUTSIDE://127.0.0.1:{port['published']}"


def test_services_are_confined_and_mount_files_that_exist(services):
    for service in services.values():
        assert service["cap_drop"] == ["ALL"]
        for mount in service["volumes"]:
            assert mount["type"] == "volume" or (
                mount["read_only"] and Path(mount["source"]).exists()
            )
    built = {each["image"] for each in services.values() if "build" in each}
    for service in ours(services):
        assert service["image"] in built
        assert (service["pull_policy"], service["read_only"]) == ("never", True)
        assert service["stop_grace_period"] == "30s"
        parse(*arguments_of(service))


def test_the_gpu_worker_runs_only_in_its_profile_and_is_otherwise_the_cpus(services):
    assert set(compose_services("gpu")) - set(compose_services()) == {"verifier-gpu"}
    cpu, gpu = services["verifier"], services["verifier-gpu"]
    (device,) = gpu["deploy"]["resources"]["reservations"]["devices"]
    assert (device["capabilities"], gpu["build"]["args"]) == (["gpu"], {"TORCH": "cuda"})
    assert gpu["command"] == [word.replace("cpu", "cuda") for word in cpu["command"]]
    assert all(gpu[key] == cpu[key] for key in ("environment", "volumes", "healthcheck"))


def test_prometheus_looks_for_every_service_that_has_metrics(services):
    jobs = yaml.safe_load((DEPLOY / "prometheus" / "compose.yml").read_text())["scrape_configs"]
    sought = {name for job in jobs for each in job["dns_sd_configs"] for name in each["names"]}
    for name, service in services.items():
        if service in ours(services) and name != "replay":
            aliases = (service["networks"]["default"] or {}).get("aliases", [])
            assert sought & {name, *aliases}, name


def test_grafana_finds_its_dashboard_and_prometheus(services):
    grafana = services["grafana"]
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert home in [mount["target"] for mount in grafana["volumes"]]
    provisioned = DEPLOY / "grafana" / "provisioning" / "dashboards" / "driftsieve.yml"
    (provider,) = yaml.safe_load(provisioned.read_text())["providers"]
    assert Path(provider["options"]["path"]) == Path(home).parent
    (port,) = services["prometheus"]["ports"]
    assert grafana["environment"]["PROMETHEUS_URL"] == f"http://prometheus:{port['target']}"


def test_the_image_is_not_root_takes_signals_and_copies_only_what_it_is_sent():
    assert instructions("USER") == ["10001:10001"]
    assert list(map(json.loads, instructions("ENTRYPOINT"))) == [["driftsieve"]]
    assert image_variables()["NUMBA_CPU_NAME"] == "$KERNEL_CPU"
    (warming,) = (line for line in instructions("RUN") if " driftsieve demo" in line)
    parse(*shlex.split(warming.partition(" driftsieve ")[2]))
    sent = [
        line[1:] for line in (ROOT / ".dockerignore").read_text().split("\n") if line[:1] == "!"
    ]
    copies = (line.split() for line in instructions("COPY") if "--from" not in line)
    assert sorted(name for *names, _ in copies for name in names) == sorted(sent)
    assert all((ROOT / name).exists() for name in sent)
