"""What makes a run in several processes quick."""

import gc
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings
from support.brokers import shared_broker

# Tests on Kafka mostly wait, so they go first and the others fill the cores around them. The
# longest files lead, and the run ends on short ones.
FIRST = (
    "tests/kafka/test_agent.py",
    "tests/kafka/test_faults.py",
    "tests/kafka/test_same_as_scan.py",
    "tests/kafka/test_security.py",
    "tests/kafka/test_drill.py",
    "tests/kafka/test_demo.py",
    "tests/kafka/",
    "tests/commands/",
    "tests/deploy/",
    "tests/drills/",
    "tests/evaluation/",
    "tests/fuzzing/",
    "tests/monitor/",
    "tests/monitoring/",
    "tests/python/",
    "",
)
BROKER = pytest.StashKey()

# At the usual threshold, each worker spends seconds walking the objects of torch and numba.
gc.set_threshold(100_000)
# With more workers than cores, the clock says nothing of an example.
settings.register_profile(
    "crowded", settings.default, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("crowded")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*map(item.nodeid.startswith, FIRST)].index(True))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    """One Apache Kafka serves all workers. It starts while they collect the tests."""
    config = node.config
    if BROKER not in config.stash:
        config.add_cleanup((stack := ExitStack()).close)
        config.stash[BROKER] = stack.enter_context(shared_broker())
    node.workerinput["broker"] = str(config.stash[BROKER])
