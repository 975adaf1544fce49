"""The topics' settings on clusters that are too large to start for a test."""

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
