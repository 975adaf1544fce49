"""What deploy/ asks for, as the files' own tools render it."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import yaml

from support.tools import missing

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def _output(*command):
    """Nothing, if the program is absent or fails."""
    result = shutil.which(command[0]) and subprocess.run(command, capture_output=True, text=True)
    return result.stdout if result and result.returncode == 0 else ""


def try_compose(*profiles, **variables):
    """`docker compose config`, with these variables and none of the developer's."""
    for program in (("docker", "compose"), ("docker-compose",)):
        if "Compose version" in _output(*program, "version"):  # Version 1 spells it otherwise.
            command = [*program, f"--file={DEPLOY / 'compose.yaml'}", f"--env-file={os.devnull}"]
            command += [*(f"--profile={name}" for name in profiles), "config", "--format=json"]
            variables |= {name: os.environ.get(name, "") for name in ("PATH", "HOME")}
            return subprocess.run(command, env=variables, capture_output=True, text=True)
    return missing("needs Docker Compose 2 or later")


def compose_services(*profiles, **variables):
    result = try_compose(*profiles, GRAFANA_PASSWORD="chosen by the test", **variables)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def kustomized(folder=DEPLOY / "kubernetes"):
    if "Kustomize Version: v5" not in _output("kubectl", "version", "--client"):
        missing("needs kubectl 1.27 or later")
    result = subprocess.run(["kubectl", "kustomize", folder], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return list(yaml.safe_load_all(result.stdout))


def of_kind(resources, kind):
    return {each["metadata"]["name"]: each for each in resources if each["kind"] == kind}


def instructions(word):
    """The argument of each of the Dockerfile's instructions that begin with this word."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{word} (.*)", text, re.MULTILINE)


def image_variables():
    words = (word for line in instructions("ENV") for word in shlex.split(line))
    return dict(word.split("=", 1) for word in words)
