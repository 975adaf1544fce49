"""The wheel and the source archive hold what they should, and declare what they import."""

import ast
import sys
import tarfile
import zipfile
from importlib.metadata import PathDistribution, packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.deployment import ROOT

SOURCE = ROOT / "src"
# Loaded only by calls that are given one of their tables, or are asked for one.
OPTIONAL = {"pandas", "polars"}


def build(builder, project, folder):
    (built,) = builder(str(project)).build(directory=str(folder), versions=["standard"])
    return built


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    with tarfile.open(build(SdistBuilder, ROOT, folder)) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    (project,) = (folder / "unpacked").iterdir()
    return project


@pytest.fixture(scope="module")
def wheel(unpacked, tmp_path_factory):
    """Built from the source archive, so that a file which either lacks is missed."""
    with zipfile.ZipFile(build(WheelBuilder, unpacked, tmp_path_factory.mktemp("wheel"))) as file:
        yield file


@pytest.fixture(scope="module")
def distribution(wheel):
    (found,) = (each for each in zipfile.Path(wheel).iterdir() if each.suffix == ".dist-info")
    return PathDistribution(found)


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_the_wheel_has_every_file_of_the_package_and_no_other(wheel, distribution):
    names = {Path(f.filename) for f in wheel.infolist() if ".dist-info/" not in f.filename}
    assert names == files_in(SOURCE)
    assert {"py.typed", "report.html", "published.csv"} <= {name.name for name in names}
    assert "Apache License" in distribution.read_text("licenses/LICENSE")
    (script,) = distribution.entry_points
    assert (script.name, callable(script.load())) == ("driftsieve", True)


def test_the_source_archive_has_nothing_stray(unpacked):
    assert {path.name for path in unpacked.iterdir()} == {
        *(".dockerignore", ".gitignore", "CHANGELOG.md", "Dockerfile", "LICENSE", "Makefile"),
        *("PKG-INFO", "README.md", "pyproject.toml"),
        *("benchmarks", "deploy", "docs", "examples", "src", "tests"),
    }
    assert not [*unpacked.rglob("__pycache__"), *unpacked.rglob(".env")]


def imported_names():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_what_is_imported_is_declared_and_the_other_way_round(distribution):
    requirements = map(Requirement, distribution.requires)
    declared = {canonicalize_name(each.name) for each in requirements if not each.marker}
    imported = {name.partition(".")[0] for name in imported_names()}
    imported -= {"driftsieve", *sys.stdlib_module_names, *OPTIONAL}
    providers = packages_distributions()
    needed = {name: set(map(canonicalize_name, providers[name])) for name in imported}
    assert [name for name in needed if not needed[name] & declared] == []
    assert declared - set().union(*needed.values()) == set()
