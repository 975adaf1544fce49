"""The two topics of a join, as the cluster has them."""

import time
from collections.abc import Callable
from contextlib import suppress

from driftsieve.errors import InputError
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.lanes import Lanes
from driftsieve.topics.sender import Sender

_LOOK_AGAIN_SECONDS = 10.0


class JoinInputs(Lanes):
    def __init__(
        self,
        sender: Sender,
        topics: tuple[str, str],
        note_lost: Callable[[str, int, range], None],
    ) -> None:
        connection, patience = sender.connection, sender.patience
        super().__init__(connection, patience, note_lost)
        self._topics = topics
        for _ in patience.attempts(f"look up {topics[1]}"):
            with suppress(BrokerError):
                self._cluster = Cluster(connection)
                self.identities, self._label_partitions = self._look()
                break

    def label_partitions(self) -> int:
        """It also notices a topic that was deleted and made again."""
        if time.monotonic() > self._looked_at + _LOOK_AGAIN_SECONDS:
            with suppress(BrokerError):
                identities, self._label_partitions = self._look()
                if identities != self.identities:
                    old, new = " and ".join(self.identities), " and ".join(identities)
                    raise InputError(f"it joined {old}, and these are now {new}")
        return self._label_partitions

    def _look(self) -> tuple[list[str], int]:
        self._looked_at = time.monotonic()
        names = [self._cluster.identity(topic, seconds=2) for topic in self._topics]
        return names, self._cluster.partitions(self._topics[1])
