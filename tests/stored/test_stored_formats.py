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
from driftsieve.topics.parts import Head

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format-{number}") for number in (1, 2))

each_format = pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=lambda path: path.name)


def stored(name, folder=FORMAT_1):
    return (folder / name).read_bytes()


def stored_snapshot(folder=FORMAT_1):
    head = messages.decode(stored("checkpoint", folder), _Head)
    return decode_snapshot(head.first_part, _MonitorTaskState).monitor


@each_format
def test_a_monitor_stored_in_a_campaign_and_a_burst_ends_both(folder):
    monitor = Monitor.restore(stored_snapshot(folder))
    assert (monitor.position, monitor.settings.source) == (7250, "sender")
    first_unrouted = monitor.routed
    with open_stream(folder / "later-records.csv") as stream:
        (output,) = map(monitor.update, stream)
    told = {(e.type, e.attack) for e in output.events if e.type in ("poisoning", "ended", "drift")}
    assert told == {("poisoning", "concept"), ("ended", "concept"), ("ended", "instance")}
    assert output.routes[0].start == first_unrouted
    events = msgspec.json.Decoder(Event).decode_lines(stored("events.jsonl", folder))
    campaign = next(event for event in events if event.type == "poisoning")
    assert campaign.sources == ("3",)
    assert campaign.id in {route.event_id for route in output.routes}


@each_format
def test_the_detectors_on_epsilon_keep_their_reference(folder):
    watch = decode_snapshot(stored("epsilon-watch", folder), EpsilonWatch)
    events = watch.update(np.arange(250), np.full(250, 0.1))
    assert [event.detector for event in events] == ["Threshold", "MannWhitneyU"]
    assert events[0].position == 150


@each_format
def test_the_incident_desk_remembers_its_incident(folder):
    desk = decode_snapshot(stored("incident-desk", folder), IncidentDesk)
    sighting = messages.decode(stored("verdict", folder), messages.SightingMessage).sighting
    assert desk.add(sighting) is None
    end = msgspec.structs.replace(sighting.event, id="end", type="ended", position=9000)
    revision = desk.add(msgspec.structs.replace(sighting, event=end))
    first = msgspec.json.decode(stored("incident.json", folder), type=Incident)
    assert (revision.id, revision.revision, revision.page) == (first.id, 2, False)


@each_format
def test_the_messages_of_the_verifier_and_the_timeline(folder):
    model = messages.decode(stored("model", folder), messages.ModelMessage).model()
    rows = messages.decode(stored("misclassified", folder), messages.MisclassifiedMessage)
    values = messages.decode(stored("epsilon", folder), messages.EpsilonMessage)
    assert model.version == rows.version == values.version
    assert rows.points.array().shape == (len(values.epsilon), model.layers[0][0].shape[1])
    readings = messages.decode(stored("timeline", folder), messages.TimelineMessage).readings
    assert [reading.position for reading in readings] == [2099, 2199]


def test_a_stored_tree_keeps_what_it_learned():
    monitor = Monitor.restore(stored("monitor-with-tree", FORMAT_2))
    assert monitor.settings.error_detectors == ("ADWIN(delta=0.01)",)
    with open_stream(FORMAT_2 / "later-records.csv") as stream:
        (output,) = (monitor.update(batch.slice(200, 450)) for batch in stream)
    assert output.readings[0].error_rate == 0  # Before it learns again. A new tree has 0.5.


def test_the_users_network_its_errors_and_its_detectors():
    head = messages.decode(stored("network", FORMAT_2), Head)
    network = messages.decode(head.first_part, messages.NetworkMessage).network()
    assert (network.ranges.names, network.classes) == (("wind", "amount", "age"), ("fine", "fraud"))
    sent = messages.decode_rows(stored("user-errors", FORMAT_2)).errors()
    assert set(network.admit(sent)[1]) == {"measured"}

    monitor = Monitor.restore(stored("monitor-with-user", FORMAT_2))
    (waiting,) = monitor.finish().user_errors
    assert (waiting.version, waiting.positions[0] // 100) == ("v1", 12)
    assert set(network.admit(waiting)[1]) == {"measured"}

    watch = decode_snapshot(stored("user-epsilon-watch", FORMAT_2), EpsilonWatch)
    assert watch.network == network.digest
    assert not watch.update(np.array([500]), np.array([0.1]), network.digest)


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
