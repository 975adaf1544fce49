"""What earlier releases stored still opens whole. The examples are never regenerated."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftsieve import Monitor
from driftsieve.agents.checkpoints import _Head
from driftsieve.agents.tasks import _MonitorTaskState
from driftsieve.errors import InputError
from driftsieve.monitor.epsilon_watch import EpsilonWatch
from driftsieve.monitor.events import Event
from driftsieve.monitor.incidents import Incident, IncidentDesk
from driftsieve.monitor.snapshots import decode_snapshot
from driftsieve.streams.files import open_stream
from driftsieve.topics import messages

FORMAT_1 = Path(__file__).with_name("format-1")


def stored(name):
    return (FORMAT_1 / name).read_bytes()


def stored_snapshot():
    head = messages.decode(stored("checkpoint"), _Head)
    return decode_snapshot(head.first_part, _MonitorTaskState).monitor


def test_a_monitor_stored_in_a_campaign_and_a_burst_ends_both():
    monitor = Monitor.restore(stored_snapshot())
    assert (monitor.position, monitor.settings.source) == (7250, "sender")
    first_unrouted = monitor.routed
    with open_stream(FORMAT_1 / "later-records.csv") as stream:
        (output,) = map(monitor.update, stream)
    told = {(e.type, e.attack) for e in output.events if e.type in ("poisoning", "ended", "drift")}
    assert told == {("poisoning", "concept"), ("ended", "concept"), ("ended", "instance")}
    assert output.routes[0].start == first_unrouted
    events = msgspec.json.Decoder(Event).decode_lines(stored("events.jsonl"))
    campaign = next(event for event in events if event.type == "poisoning")
    assert campaign.sources == ("3",)
    assert campaign.id in {route.event_id for route in output.routes}


def test_the_detectors_on_epsilon_keep_their_reference():
    watch = decode_snapshot(stored("epsilon-watch"), EpsilonWatch)
    events = watch.update(np.arange(250), np.full(250, 0.1))
    assert [event.detector for event in events] == ["Threshold", "MannWhitneyU"]
    assert events[0].position == 150


def test_the_incident_desk_remembers_its_incident():
    desk = decode_snapshot(stored("incident-desk"), IncidentDesk)
    sighting = messages.decode(stored("verdict"), messages.SightingMessage).sighting
    assert desk.add(sighting) is None
    end = msgspec.structs.replace(sighting.event, id="end", type="ended", position=9000)
    revision = desk.add(msgspec.structs.replace(sighting, event=end))
    first = msgspec.json.decode(stored("incident.json"), type=Incident)
    assert (revision.id, revision.revision, revision.page) == (first.id, 2, False)


def test_the_messages_of_the_verifier_and_the_timeline():
    model = messages.decode(stored("model"), messages.ModelMessage).model()
    rows = messages.decode(stored("misclassified"), messages.MisclassifiedMessage)
    values = messages.decode(stored("epsilon"), messages.EpsilonMessage)
    assert model.version == rows.version == values.version
    assert rows.points.array().shape == (len(values.epsilon), model.layers[0][0].shape[1])
    readings = messages.decode(stored("timeline"), messages.TimelineMessage).readings
    assert [reading.position for reading in readings] == [2099, 2199]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_a_damaged_snapshot_is_refused(place, change, is_cut):
    snapshot = bytearray(stored_snapshot())
    index = int(place * len(snapshot))
    snapshot[index] ^= change
    with pytest.raises(InputError, match="snapshot"):
        Monitor.restore(bytes(snapshot[:index] if is_cut else snapshot))


def test_a_format_from_the_future_is_named():
    snapshot = stored_snapshot()
    with pytest.raises(InputError, match=r"format 9.*upgrade"):
        Monitor.restore(snapshot[:7] + b"\x09" + snapshot[8:])
    with pytest.raises(InputError, match="got 9; upgrade"):
        messages.decode(
            messages.TimelineMessage(format=9, readings=[]).encode(), messages.TimelineMessage
        )
