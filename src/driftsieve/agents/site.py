"""What the partitions of one monitor share in one agent."""

import logging
from dataclasses import dataclass

from driftsieve.agents.checkpoints import CheckpointStore
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.settings import Watch
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

log = logging.getLogger(__name__)


@dataclass
class Site:
    watch: Watch
    topic_identity: str
    """Differs if the watched topic is another one, even under the same name."""
    partition_count: int
    sender: Sender
    reader: Reader
    metrics: AgentMetrics

    def store(self, partition: int) -> CheckpointStore:
        return CheckpointStore(self.sender, self.watch.topics[Role.STATE], partition)

    def note_lost(self, topic: str, partition: int, offsets: range) -> None:
        log_lost(topic, partition, offsets)
        uncounted = [self.watch.topics[role] for role in (Role.EPSILON, Role.JOIN_STEPS)]
        if self.watch.labels:  # The join reads the records too, and counts those that it misses.
            uncounted.append(self.watch.topic)
        if topic not in uncounted:
            self.metrics.note_lost(len(offsets))


def log_lost(topic: str, partition: int, offsets: range) -> None:
    ends = offsets[0], offsets[-1]
    log.error("%s partition %d: offsets %d to %d were deleted unread", topic, partition, *ends)
