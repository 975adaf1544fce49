"""The topics' settings, and `driftsieve topics`."""

import os

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource
from support.commands import call, wait_for
from support.topics import produce, read

from driftsieve.errors import InputError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.layout import USES, Shape, plan_topics, unfit_settings
from driftsieve.topics.names import MonitorTopics, Role


def test_every_role_has_its_use():
    assert set(USES) == set(Role)


def test_three_replicas_need_two_in_sync():
    def planned(replicas):
        (shape,) = plan_topics(MonitorTopics("m"), [Role.STATE], 4, replicas, 10**6).values()
        return shape

    assert [planned(n).settings["min.insync.replicas"] for n in (1, 2, 3, 5)] == list("1122")
    lax = {"min.insync.replicas": "1", "max.message.bytes": "65536"}
    unfit = dict(
        unfit_settings(Shape(4, 3, lax | {"cleanup.policy": "compact,delete"}), planned(3))
    )
    assert set(unfit) == {"cleanup.policy", *lax}
    # With two in sync out of two, no broker could restart.
    assert "min.insync.replicas" not in dict(unfit_settings(Shape(4, 2, lax), planned(3)))
    assert not list(unfit_settings(Shape(4, 3, settings={}), planned(3)))


def test_topics_are_printed_checked_and_created(real, topic):
    cluster, topics = Cluster(real), MonitorTopics(topic)
    state, clean = topics[Role.STATE], topics[Role.CLEAN]
    cluster.ensure({topic: {"max.message.bytes": "5000000"}}, 3)
    cluster.ensure({state: {}}, 2)
    options = ("topics", "--bootstrap", real.bootstrap, "--topic", topic)

    script = call(*options)
    assert f"--create --topic={clean} --partitions=3 --replication-factor=1" in script
    assert f"--alter --topic={state} --partitions=3" in script
    assert f"--alter --topic={state} --add-config=cleanup.policy=compact" in script
    with pytest.raises(InputError, match="does not exist"):
        call(*options, "--check")
    with pytest.raises(InputError, match=f"^{state} has cleanup.policy=delete, so .* compact$"):
        call(*options, "--create")
    admin = AdminClient(real.config())
    assert len(admin.list_topics(state, 60).topics[state].partitions) == 3
    produce(real, clean, [os.urandom(4_999_000)], 2, {"message.max.bytes": 10**7})
    assert len(read(real, clean, 2)) == 1

    mended = ConfigResource("topic", state, set_config={"cleanup.policy": "compact"})
    with pytest.warns(DeprecationWarning):
        admin.alter_configs([mended])[mended].result()
    wait_for(lambda: "in order" in call(*options), "the new setting")
    call(*options, "--check")
