"""A drill on the live topic itself, judged by the monitor that the team is running there."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import Consumer, TopicPartition

from driftsieve.agents.decoding import schemas_for
from driftsieve.agents.outbox import users_headers
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.drill.bounds import Bounds, Deadline, InconclusiveError
from driftsieve.drill.lane import Lane
from driftsieve.drill.outputs import Outputs, roles_followed
from driftsieve.drill.traffic import RowReader, Rows
from driftsieve.errors import InputError
from driftsieve.evaluation.drill.scoring import Trial
from driftsieve.evaluation.drill.script import MOST_RECORDS, Script
from driftsieve.producers.forgery import Forger
from driftsieve.topics.connection import BrokerError, raise_if_denied
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import DRILL_HEADER, Role
from driftsieve.topics.reader import BY_OFFSET, Reader, Record
from driftsieve.topics.rights import Right
from driftsieve.topics.sender import Sender

_POLL_SECONDS = 0.02
_POLLED_RECORDS = 500
_NEAR_THE_END = 100
_NOTABLE_RUN = 50
_ASK_SECONDS = 0.2
_SCORING_SECONDS = 5.0


def check_live(watch: Watch, script: Script) -> None:
    """Refuse what cannot be done honestly by adding records."""
    if watch.labels:
        raise InputError(
            "--live cannot drill a monitor with late labels, whose join drops a repeated id; "
            "leave --live out to drill a shadow of its joined topic"
        )
    if any(step.attack == "drift" for step in script.steps):
        raise InputError(
            "--live cannot run the drift control, which would teach your models a false concept; "
            "leave --live out to run it on a shadow topic"
        )


@dataclass
class LiveDrill:
    settings: AgentSettings
    watch: Watch
    reader: Reader
    outputs: Outputs
    bounds: Bounds
    deadline: Deadline
    say: Callable[[str], None]

    def watched(self, cluster: Cluster, partitions: Sequence[int]) -> tuple[list[int], list[str]]:
        """The partitions that get records and have a monitor that keeps up, and notes on others."""
        watch, topics = self.watch, [self.watch.topics[r] for r in roles_followed(self.watch)]
        shape = cluster.shapes([watch.topic]).get(watch.topic)
        if shape and "compact" in shape.settings.get("cleanup.policy", ""):
            raise InputError(
                f"--live cannot drill the compacted topic {watch.topic}, where a copy needs its "
                "original's key, and would replace it"
            )
        try:
            cluster.identity(watch.topics[Role.EVENTS])
        except BrokerError as error:
            raise InputError(
                f"--live needs a running monitor, and {watch.topics.monitor!r} has no topics"
            ) from error
        reads = [Right("Read", "topic", topic) for topic in topics]
        cluster.require([Right("Write", "topic", watch.topic), *reads])
        ends = {number: self.reader.extent(watch.topic, number).stop for number in partitions}
        seconds = self.bounds.idle_seconds + self.settings.checkpoint_seconds
        # An offset past the end proves both that records come and that the monitor reads them.
        committed = self._await({number: end + 1 for number, end in ends.items()}, seconds)
        alive = [number for number in partitions if committed[number] > ends[number]]
        if not alive:
            moved = any(self.reader.extent(watch.topic, n).stop > end for n, end in ends.items())
            why = f"the monitor {watch.topics.monitor} is stopped or behind"
            raise InconclusiveError(
                f"Nothing was added, because {why if moved else f'{watch.topic} is idle'}."
            )
        others = ", ".join(str(number) for number in partitions if number not in alive)
        notes = [f"Partitions left out for being idle or unwatched: {others}."]
        return alive, notes * bool(others)

    def run(
        self, script: Script, pasts: Mapping[int, Rows], drill_id: str
    ) -> tuple[list[Trial], list[str]]:
        """Add the aimed script's records, and follow the monitor until it has seen them."""
        watch, settings = self.watch, self.watch.monitor_settings
        forger = Forger(watch.format, schemas_for(watch, self.deadline))
        lanes = {n: Lane(n, past, script, settings, forger, drill_id) for n, past in pasts.items()}
        self.outputs.skip_the_past(list(lanes))
        try:
            notes = self._follow(lanes)
        finally:
            self.say(
                f"Added {sum(lane.added for lane in lanes.values()):,} records to {watch.topic}, "
                f"with a header {DRILL_HEADER} that begins {drill_id}."
            )
        if (run := max(lane.longest_run for lane in lanes.values())) >= _NOTABLE_RUN:
            notes.append(
                f"The topic's records come in batches, so the poison landed in runs of up to "
                f"{run:,}, which a monitor may take for bursts."
            )
        ends = {number: lane.offsets[-1] + 1 for number, lane in lanes.items()}
        committed = self._await(ends, self.deadline.left - _SCORING_SECONDS / 2)
        if any(committed[number] < end for number, end in ends.items()):
            notes.append("The monitor had not read all the records when the time ran out.")
        trials = [lane.trial(self.outputs.read(n), committed[n]) for n, lane in lanes.items()]
        return trials, notes

    def _follow(self, lanes: Mapping[int, Lane]) -> list[str]:
        """Returns why it stopped early, if it did."""
        kafka, topic = self.settings.kafka, self.watch.topic
        sender, rows_of = Sender(kafka, self.deadline), RowReader(self.watch, self.deadline).rows
        reserve = min(
            self.settings.checkpoint_seconds + _SCORING_SECONDS, self.deadline.seconds / 2
        )
        with closing(Consumer(kafka.config(BY_OFFSET | {"enable.partition.eof": False}))) as tail:
            tail.assign(
                [TopicPartition(topic, n, lane.offsets[-1] + 1) for n, lane in lanes.items()]
            )
            heard, why = time.monotonic(), None
            while not why and not all(lane.is_over for lane in lanes.values()):
                for number, records in _poll(tail, topic).items():
                    if (lane := lanes[number]).is_over:
                        tail.pause([TopicPartition(topic, number)])
                        continue
                    heard = time.monotonic()
                    for mark, forged in lane.feed(rows_of(records)):
                        # With its original's key, a copy could take that one's place downstream.
                        headers = [*users_headers(forged.original), (DRILL_HEADER, mark)]
                        sender.send(topic, number, forged.value, None, headers)
                    _, end = tail.get_watermark_offsets(TopicPartition(topic, number), cached=True)
                    lane.is_current |= end - records[-1].offset <= _NEAR_THE_END
                sender.check()
                if time.monotonic() - heard > self.bounds.idle_seconds:
                    why = f"no record came for {self.bounds.idle_seconds:g} seconds"
                elif self.deadline.left < reserve:
                    why = "its time ran out; raise --seconds"
                elif sum(lane.followed for lane in lanes.values()) > MOST_RECORDS:
                    why = f"it had followed {MOST_RECORDS:,} records"
        sender.flush()
        return [f"The drill stopped early, because {why}."] * bool(why)

    def _await(self, offsets: Mapping[int, int], seconds: float) -> dict[int, int]:
        """The monitor's committed offsets, once they have reached these or the time has passed."""
        give_up = time.monotonic() + min(seconds, self.deadline.left)
        while True:
            committed = self.outputs.committed(list(offsets))
            if time.monotonic() > give_up or all(committed[n] >= offsets[n] for n in offsets):
                return committed
            time.sleep(_ASK_SECONDS)


def _poll(tail: Consumer, topic: str) -> dict[int, list[Record]]:
    arrived = defaultdict(list)
    for message in tail.consume(_POLLED_RECORDS, _POLL_SECONDS):
        if (error := message.error()) is None:
            arrived[message.partition() or 0].append(Record.of(message))
        else:
            raise_if_denied(error, f"read {topic}")
    return arrived
