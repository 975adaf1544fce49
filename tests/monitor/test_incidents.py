import numpy as np
import pytest

from driftsieve.monitor.events import Origin
from driftsieve.monitor.incidents import IncidentDesk, Sighting


def seen(partition, kind, second, *, strength=100.0, attack=None, rate=1000.0, onset=None, **more):
    position = int(1000 * second)
    attack = attack or (None if kind == "drift" else "instance")
    event = Origin("m", partition).event(
        kind,
        position,
        onset=position - 500 if onset is None else onset,
        attack=attack,
        evidence={"strength": strength},
        summary="",
        **more,
    )
    return Sighting(event, position - 500, position, rate)


@pytest.fixture
def desk():
    return IncidentDesk(partitions=8, false_pages_per_day=0.1, slack_seconds=60)


def test_one_cause_on_many_partitions_is_one_incident_and_one_page(desk):
    revisions = [desk.add(seen(partition, "drift", 100 + 3 * partition)) for partition in range(8)]
    assert {revision.id for revision in revisions} == {"incident:m:0:100000:drift"}
    assert [revision.page for revision in revisions] == [True] + [False] * 7
    assert revisions[-1].partitions == list(range(8))
    assert revisions[-1].summary.startswith("Drift on 8 of 8 partitions")


def test_later_causes_and_second_verdicts_of_a_partition_are_other_incidents(desk):
    sightings = [seen(0, "drift", 100), seen(0, "drift", 110), seen(1, "drift", 500)]
    assert len({desk.add(sighting).id for sighting in sightings}) == 3


def test_replayed_sightings_change_nothing(desk):
    sightings = [
        seen(0, "drift", 100),
        seen(0, "poisoning", 110),
        seen(0, "ended", 110, onset=109_500),
    ]
    assert all(desk.add(sighting) for sighting in sightings)
    assert [desk.add(sighting) for sighting in sightings] == [None] * 3


def test_partitions_that_disagree_are_evidence_and_a_changed_cause_pages_again(desk):
    drift = desk.add(seen(0, "drift", 100))
    tie = desk.add(seen(1, "poisoning", 100.2, sources=("eve",)))
    majority = desk.add(seen(2, "drift", 100.3))
    assert [(each.id, each.type, each.page) for each in (drift, tie, majority)] == [
        (drift.id, "drift", True),
        (drift.id, "poisoning", True),
        (drift.id, "drift", False),
    ]
    assert (majority.partitions, majority.dissenting, majority.sources) == ([0, 2], [1], ["eve"])
    assert desk.add(seen(3, "poisoning", 130)).id != drift.id


def test_a_strong_attack_among_drifts_pages_though_it_is_outvoted(desk):
    for partition in range(3):
        desk.add(seen(partition, "drift", 100))
    weak, strong = (desk.add(seen(p, "poisoning", 100, strength=s)) for p, s in ((3, 10), (4, 500)))
    assert [(each.type, each.page) for each in (weak, strong)] == [
        ("drift", False),
        ("drift", True),
    ]
    assert "poisoning on 2" in strong.summary


def test_one_attack_read_as_both_kinds_is_one_incident(desk):
    first, second = (
        desk.add(seen(0, "poisoning", 100)),
        desk.add(seen(1, "poisoning", 105, attack="concept")),
    )
    assert (second.id, second.page) == (first.id, False)


def test_an_incident_goes_on_until_its_last_attack_has_ended(desk):
    for partition in (0, 1):
        desk.add(seen(partition, "poisoning", 100))
    ends = [desk.add(seen(partition, "ended", 9000, onset=99_500)) for partition in (0, 1)]
    assert [(end.ongoing, end.page, end.revision) for end in ends] == [
        (True, False, 3),
        (False, False, 4),
    ]


def test_weak_verdicts_page_on_a_slow_stream_and_only_together_on_a_fast_one(desk):
    assert desk.add(seen(0, "drift", 100, strength=15, rate=2)).page
    fast = [desk.add(seen(p, "drift", 1000, strength=22, rate=125_000)) for p in range(8)]
    assert not fast[0].page
    assert sum(revision.page for revision in fast) == 1


def test_the_page_budget_holds_at_a_million_records_a_second():
    """Each kind of false verdict comes as often as is tolerated, with the tail of the bound."""
    partitions, days, budget, rng = 16, 0.25, 200.0, np.random.default_rng(0)
    desk = IncidentDesk(partitions, false_pages_per_day=budget, slack_seconds=60)
    count = int(2 * 86_400 * days)
    seconds = np.cumsum(rng.exponential(0.5, count)) + 1
    strengths = np.log(1e4) + rng.exponential(size=count)
    pages = 0
    for index, (second, strength) in enumerate(
        zip(seconds.tolist(), strengths.tolist(), strict=True)
    ):
        kind, partition = ("drift", "poisoning")[index % 2], int(rng.integers(partitions))
        revision = desk.add(seen(partition, kind, second, strength=strength, rate=1e6 / partitions))
        pages += bool(revision and revision.page)
    assert 0 < pages <= budget * days
    assert len(desk.cases) <= 200
