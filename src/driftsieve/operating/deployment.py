"""A cluster's monitors, seen from outside: it joins no group, and commits and creates nothing."""

import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from driftsieve.agents.checkpoints import Mark
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.errors import InputError
from driftsieve.topics.connection import ANSWER_SECONDS, raise_if_denied
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import MonitorTopics, Place, Role, monitors_among
from driftsieve.topics.patience import Patience
from driftsieve.topics.sweeps import Stretches, Sweeper

_MOST_NAMED = 8


class Deployment:
    def __init__(self, settings: AgentSettings) -> None:
        self.settings, self.connection = settings, settings.kafka
        self.cluster = Cluster(self.connection)
        self.sweeper = Sweeper(self.connection)
        self.sizes = dict(self.cluster.sizes_at_first)
        """The number of partitions of each topic."""
        self._admin = AdminClient(self.connection.config())

    def close(self) -> None:
        self.sweeper.close()

    def look_again(self) -> None:
        """Notice new topics and partitions."""
        topics = self.connection.check().topics
        self.sizes = {name: len(topic.partitions) for name, topic in topics.items()}

    def monitors(self, names: Iterable[str] = ()) -> list[MonitorTopics]:
        """Those that are named, or else those of the settings, or else all on the cluster."""
        if named := [MonitorTopics(name) for name in dict.fromkeys(names)]:
            for topics in named:
                if self.watch(topics) is None:
                    self.require(topics)
            return named
        configured = [watch.topics for watch in self.settings.watches]
        return configured or [MonitorTopics(name) for name in monitors_among(self.sizes)]

    def require(self, topics: MonitorTopics) -> None:
        if not self.has(topics[Role.EVENTS]):
            others = monitors_among(self.sizes)
            known = f"there is {listed(others)}" if others else "none can be seen there"
            where = self.connection.bootstrap
            raise InputError(f"no monitor {topics.monitor!r} at {where}; {known}")
        # Hidden by the ACLs, these would look empty, and the monitor quiet.
        for role in (Role.INCIDENTS, Role.VERDICTS, Role.TIMELINE, Role.STATE):
            self.has(topics[role])

    def has(self, topic: str) -> bool:
        """Raises if the topic is missing from the cluster's list only for want of a right."""
        if topic not in self.sizes and (shape := self.cluster.shapes([topic]).get(topic)):
            self.sizes[topic] = shape.partitions
        return topic in self.sizes

    def watch(self, topics: MonitorTopics) -> Watch | None:
        return next((watch for watch in self.settings.watches if watch.topics == topics), None)

    def places(self, topic: str, partitions: Iterable[int] | None = None) -> list[Place]:
        """Those of the partitions that exist, by default all."""
        present = range(self.sizes.get(topic, 0))
        return [(topic, n) for n in (present if partitions is None else partitions) if n in present]

    def extents(self, topic: str, partitions: Iterable[int] | None = None) -> Stretches:
        return self.sweeper.extents(self.places(topic, partitions))

    def ends(self, topic: str, partitions: Iterable[int] | None = None) -> dict[Place, int]:
        return self.sweeper.ends(self.places(topic, partitions))

    def between(self, stretches: Stretches, since: int | None, until: int | None) -> Stretches:
        """What was stamped from `since` up to `until`, both in milliseconds since 1970."""
        if since is not None:
            firsts = self._first_offsets(stretches, since)
            stretches = {p: range(firsts[p], each.stop) for p, each in stretches.items()}
        if until is not None:
            stops = self._first_offsets(stretches, until)
            stretches = {p: range(each.start, stops[p]) for p, each in stretches.items()}
        return stretches

    def commits(self, group: str, among: Iterable[Place] | None = None) -> dict[Place, Mark]:
        if among is None and not self.cluster.has_admin_calls:
            among = [place for topic in self.sizes for place in self.places(topic)]
        asked = None if among is None else [TopicPartition(*place) for place in among]
        if asked == []:
            return {}
        request = [ConsumerGroupTopicPartitions(group, asked)]
        answer = self._ask(group, self._admin.list_consumer_group_offsets, request)
        return {
            (each.topic, each.partition): _mark_of(each)
            for each in answer.topic_partitions
            if each.offset >= 0
        }

    def judged_topic(self, topics: MonitorTopics, commits: dict[Place, Mark]) -> str | None:
        """The topic whose records get the positions: the user's, or the join's."""
        read = {topic for topic, _ in commits}
        if topics[Role.JOINED] in read:
            return topics[Role.JOINED]
        return self.input_topic(topics, commits)

    def input_topic(self, topics: MonitorTopics, commits: dict[Place, Mark]) -> str | None:
        if watch := self.watch(topics):
            return watch.topic
        progress = {topic: str(mark.progress) for (topic, n), mark in commits.items() if n == 0}

        def is_present(topic: str) -> bool:
            """The offsets on an earlier input remain, but were not committed with the others."""
            notes = (progress.get(each, "none") for each in (topic, topics[Role.EPSILON]))
            shorter, longer = sorted(notes, key=len)
            return longer.startswith(shorter)

        inputs = {topic for topic, _ in commits} - {topics[role] for role in Role}
        return max(sorted(inputs), key=is_present, default=None)

    def members(self, group: str) -> int | None:
        """None where the broker has no admin calls."""
        if not self.cluster.has_admin_calls:
            return None
        return len(self._ask(group, self._admin.describe_consumer_groups, [group]).members)

    def _ask(self, group: str, call: Callable[..., dict[str, Future[Any]]], request: Any) -> Any:
        """A broker that has just started or taken over a group answers only after a while."""
        action = f"describe the group {group}"
        for _ in Patience().attempts(action):
            try:
                return call(request, request_timeout=ANSWER_SECONDS)[group].result()
            except KafkaException as error:
                raise_if_denied(error.args[0], action)
                self._admin.poll(0)
                time.sleep(0.2)
        raise AssertionError("patience ends by raising")

    def _first_offsets(self, stretches: Stretches, when: int) -> dict[Place, int]:
        firsts = {place: stretch.stop for place, stretch in stretches.items()}
        if self.cluster.has_admin_calls:
            filled = [place for place, stretch in stretches.items() if stretch]
            for place, offset in self.sweeper.look_up(filled, max(when, 0)).items():
                if offset >= 0:
                    firsts[place] = min(max(offset, stretches[place].start), firsts[place])
            return firsts
        # The embedded broker has no index of times, and keeps little enough to be searched.
        for chunk in self.sweeper.sweep(stretches):
            for place, messages in chunk.items():
                if later := [each for each in messages if each.timestamp()[1] >= when]:
                    firsts[place] = later[0].offset() or 0
                    self.sweeper.finish(place)
        return firsts


def _mark_of(commit: TopicPartition) -> Mark:
    """The client hands a note over with stray bytes after it, which can lengthen its progress."""
    try:
        note = commit.metadata or ""
    except UnicodeDecodeError as error:
        note = error.object.decode(errors="replace")
    return Mark.of(commit.offset, re.sub(r"(?s)^(\w+ [0-9]+ [0-9]+).*", r"\1", note))


def listed(items: Iterable[object]) -> str:
    """
    >>> listed([3]), listed(range(10))
    ('3', '0, 1, 2, 3, 4, 5, 6, 7 and 2 more')
    """
    names = list(map(str, items))
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
