from contextlib import closing

import numpy as np
import pytest
from support.streams import Told, eventful
from support.topics import produce, read, routed_on

from driftsieve import Monitor
from driftsieve.agents.checkpoints import Checkpoint, CheckpointStore
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.partitions import Partitions
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender


@pytest.fixture
def reader(broker):
    with closing(Reader(broker)) as reader:
        yield reader


def test_the_newest_checkpoint_comes_back_whole_however_large(broker, reader, topic):
    Cluster(broker).ensure({topic: {}}, partitions=1)
    store, neighbour = (CheckpointStore(Sender(broker), topic, 0, key) for key in (b"a", b"b"))
    assert store.load(reader) is None
    rng = np.random.default_rng(0)
    for offset, size in enumerate((2_000_000, 10, 1_900_000)):
        checkpoint = Checkpoint("t", offset, rng.bytes(size))
        store.save(checkpoint)
        for _ in range(9):
            neighbour.save(Checkpoint("t", 7, b"other"))
        assert CheckpointStore(Sender(broker), topic, 0, b"a").load(reader) == checkpoint
    store.sender.flush()
    live = {message.key(): message.value() for message in read(broker, topic)}
    assert sum(value is not None for value in live.values()) == 3 + 1


def test_repeated_and_skipped_fetches_and_a_stale_checkpoint_are_repaired(broker, reader, topic):
    stream, watch = eventful()[0], Watch(topic=topic, label="label")
    Cluster(broker).ensure({topic: {}}, partitions=1)
    Cluster(broker).ensure_monitor(watch.topics, partitions=1)
    produce(broker, topic, stream.to_records())
    records = reader.read(topic, 0, reader.extent(topic, 0))

    def agent(*fetches):
        partitions = Partitions(watch, topic, 1, Sender(broker), reader, AgentMetrics(topic))
        for first, stop in fetches:
            partitions.process((topic, 0), records[first:stop], stop)
        return partitions

    asleep = agent((0, 3000), (1000, 4100), (7000, 7333))
    assert agent((0, 9000)).checkpoint() == {(topic, 0): 9000}
    assert asleep.checkpoint() == {(topic, 0): 7333}
    agent((13_990, 14_000)).checkpoint()

    told = Told().add(Monitor().update(stream))
    for route, rows in (("quarantine", told.quarantined), ("clean", ~told.quarantined)):
        found = routed_on(broker, topic, route)
        assert sorted(found) == np.flatnonzero(rows).tolist()
        assert all(found[position].value() == records[position].value for position in found)

    produce(broker, f"driftsieve.{topic}.state", [b"rubbish"], key=b"monitor")
    with pytest.raises(InputError, match=f"cannot resume {topic} partition 0"):
        agent((0, 10))
