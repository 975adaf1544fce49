"""Follows the events of monitors from now on."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing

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

    def __init__(
        self,
        deployment: Deployment,
        monitors: Callable[[], list[MonitorTopics]],
        warn: Callable[[str], None],
    ) -> None:
        self._deployment, self._monitors, self._warn = deployment, monitors, warn
        self._identities, self._is_cut_off = self._identify(), False
        self._starts = deployment.sweeper.ends(self._places())
        self._readers: dict[str, EventReader] = defaultdict(EventReader)

    def events(self) -> Iterator[tuple[Event, Message]]:
        while True:
            with closing(Tail(self._deployment.connection)) as tail:
                tail.add(self._starts)
                remade: set[str] = set()
                while not remade:
                    tail.add(dict.fromkeys(self._places(), OFFSET_BEGINNING))
                    look_at = time.monotonic() + _LOOK_SECONDS
                    while time.monotonic() < look_at:
                        for (topic, _), messages in tail.poll(0.2).items():
                            yield from self._readers[topic].new(messages)
                    remade = self._look_again()
            # A monitor that is made again starts its offsets and its positions afresh.
            self._starts = {
                at: offset for at, offset in tail.reached.items() if at[0] not in remade
            }
            for topic in remade:
                self._readers.pop(topic, None)

    def _look_again(self) -> set[str]:
        """The topics that have been deleted and made again."""
        earlier, was_cut_off = self._identities, self._is_cut_off
        try:
            self._deployment.look_again()
            self._identities, self._is_cut_off = earlier | self._identify(), False
        except BrokerError as error:
            self._is_cut_off = True
            if not was_cut_off:  # Or else the silence would pass for calm.
                self._warn(f"No events for now: {error}. Waiting for it.")
        if was_cut_off and not self._is_cut_off:
            self._warn("The broker is back.")
        return {topic for topic, identity in earlier.items() if self._identities[topic] != identity}

    def _identify(self) -> dict[str, str]:
        deployment, topics = self._deployment, (each[Role.EVENTS] for each in self._monitors())
        return {t: deployment.cluster.identity(t) for t in topics if t in deployment.sizes}

    def _places(self) -> list[Place]:
        return [place for topic in self._identities for place in self._deployment.places(topic)]
