"""The manifests as kustomize renders them, against the models of Kubernetes' own client."""

import re
import shutil
import subprocess
import tomllib

import kubernetes.client
import pytest
import yaml
from support.deployment import DEPLOY, instructions, kustomized, of_kind
from support.prometheus import RULES, promtool

FOLDER = DEPLOY / "kubernetes"


@pytest.fixture(scope="module")
def resources():
    return kustomized()


@pytest.fixture(scope="module")
def pods(resources):
    return {
        name: each["spec"]["template"] for name, each in of_kind(resources, "Deployment").items()
    }


def validate(resource):
    return getattr(kubernetes.client, f"V1{resource['kind']}").model_validate(resource)


def test_each_resource_fits_the_schema(resources):
    assert len(list(map(validate, resources))) == 5
    misspelt = yaml.safe_dump(of_kind(resources, "Deployment")["driftsieve-agent"])
    with pytest.raises(ValueError, match="readynessProbe"):
        validate(yaml.safe_load(misspelt.replace("readinessProbe", "readynessProbe")))


def test_pods_are_confined_bounded_and_told_apart(resources, pods):
    assert of_kind(resources, "Secret") == {}
    for name, pod in pods.items():
        (container,), identity = pod["spec"]["containers"], pod["spec"]["securityContext"]
        assert [f"{identity['runAsUser']}:{identity['runAsGroup']}"] == instructions("USER")
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert pod["spec"]["terminationGracePeriodSeconds"] == 30
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
        assert "memory" in container["resources"]["limits"]
        # An image without a registry's name would be sought among strangers'.
        assert container["image"].startswith("registry.example/")
        owners = [
            owner
            for owner, each in of_kind(resources, "Deployment").items()
            if each["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        ]
        assert owners == [name]


@pytest.mark.parametrize("folder", [DEPLOY, FOLDER], ids=["compose", "kubernetes"])
def test_metrics_and_probes_can_be_reached_from_outside_the_container(folder):
    assert tomllib.loads((folder / "driftsieve.toml").read_text())["metrics"]["host"] == "0.0.0.0"


def test_the_gpu_worker_asks_for_a_gpu_and_is_otherwise_the_cpus(pods):
    cpu, gpu = pods["driftsieve-verifier"]["spec"], pods["driftsieve-verifier-gpu"]["spec"]
    (on_cpu,), (on_gpu,) = cpu["containers"], gpu["containers"]
    assert on_gpu["resources"]["limits"]["nvidia.com/gpu"] == "1"
    expected = yaml.safe_load(re.sub(r"(?<=[-=])cpu", "cuda", yaml.safe_dump(on_cpu)))
    assert on_gpu == expected | {"resources": on_gpu["resources"]}
    assert gpu["volumes"] == cpu["volumes"]


def test_both_ways_of_scraping_give_each_pod_a_job_that_the_rules_know(pods, tmp_path):
    settings = yaml.safe_load((FOLDER / "scrape.yml").read_text()) | {"rule_files": [str(RULES)]}
    (job,) = settings["scrape_configs"]
    del job["kubernetes_sd_configs"]  # Debian builds Prometheus without it.
    (tmp_path / "scrape.yml").write_text(yaml.safe_dump(settings))
    promtool("check", "config", tmp_path / "scrape.yml")
    (plain,) = (each for each in job["relabel_configs"] if each.get("target_label") == "job")

    listing = shutil.copytree(FOLDER, tmp_path / "site") / "kustomization.yaml"
    listing.write_text(listing.read_text().replace("# - pod-monitor", "- pod-monitor"))
    monitor = of_kind(kustomized(listing.parent), "PodMonitor")["driftsieve"]["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    assert endpoint["relabelings"] == [
        {
            "sourceLabels": plain["source_labels"],
            "targetLabel": "job",
            "replacement": plain["replacement"],
        }
    ]

    known = re.search(r'up\{job=~"(.+?)"', RULES.read_text())[1]
    for pod in pods.values():
        labels, (container,) = pod["metadata"]["labels"], pod["spec"]["containers"]
        assert monitor["selector"]["matchLabels"].items() <= labels.items()
        assert [port["name"] for port in container["ports"]] == [endpoint["port"]]
        found = {"__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", k): labels[k] for k in labels}
        name = plain["replacement"].replace("$1", found[plain["source_labels"][0]])
        assert re.fullmatch(known, name)
        assert name == f"driftsieve-{container['args'][0]}"


def test_the_operator_gets_the_same_rules():
    rule = yaml.safe_load(subprocess.check_output(["sh", FOLDER / "prometheus-rule.sh"]))
    assert (rule["kind"], rule["spec"]) == ("PrometheusRule", yaml.safe_load(RULES.read_text()))
