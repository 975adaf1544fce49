"""Follows the events of monitors from now on."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from confluent_kafka import OFFSET_BEGINNING, Message

from driftsieve.monitor.events import Event
from driftsieve.operating.deployment import Deployment
from driftsieve.operating.messages import EventReader
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.names import MonitorTopics, Place, Role
from driftsieve.topics.sweeps import Tail

_LOOK_SECONDS = 5.0


class Follower:
    """It begins where the topics end when it is made, and takes up new ones from their start."""

    def __init__(self, deployment: Deployment, monitors: Callable[[], list[MonitorTopics]]) -> None:
        self._deployment, self._monitors = deployment, monitors
        self._starts = deployment.sweeper.ends(self._places())

    def events(self) -> Iterator[tuple[Event, Message]]:
        reader, looked_at = EventReader(), time.monotonic()
        with closing(Tail(self._deployment.connection)) as tail:
            tail.add(self._starts)
            while True:
                for messages in tail.poll(0.2).values():
                    yield from reader.new(messages)
                if time.monotonic() > looked_at + _LOOK_SECONDS:
                    with suppress(BrokerError):
                        self._deployment.look_again()
                        tail.add(dict.fromkeys(self._places(), OFFSET_BEGINNING))
                    looked_at = time.monotonic()

    def _places(self) -> list[Place]:
        places = self._deployment.places
        return [place for topics in self._monitors() for place in places(topics[Role.EVENTS])]
