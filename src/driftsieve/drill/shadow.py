"""A real agent with the monitor's settings, on topics of its own that are deleted afterwards."""

import json
import re
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from driftsieve.agents.settings import Watch
from driftsieve.demo.processes import Components, components
from driftsieve.drill.bounds import Deadline
from driftsieve.drill.outputs import Outputs
from driftsieve.errors import DriftsieveError
from driftsieve.evaluation.drill.observation import Observation
from driftsieve.producers.replay import replay
from driftsieve.streams.batch import Batch
from driftsieve.topics.connection import BrokerError, Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.layout import Shape
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

PREFIX = "drill."
"""Of a shadow monitor's name, which ends in the drill's id. The alert rules go by both."""

_LONGEST_STEM = 200
_SPARE_SECONDS = 3600
_CHECKPOINT_SECONDS = 0.3
_POLL_SECONDS = 0.05
_DELETION_SECONDS = 5.0


@dataclass(frozen=True)
class ShadowOptions:
    host: str
    port: int
    """Where the agent serves its metrics."""
    linger: float
    """For how many seconds after the scorecard."""
    keep: bool = False


def shadow_of(watch: Watch, drill_id: str) -> Watch:
    """The same monitor on flat JSON copies of the fields that it reads."""
    name = f"{PREFIX}{watch.topics.monitor[:_LONGEST_STEM]}.{drill_id}"
    return msgspec.structs.replace(
        watch,
        name=name,
        topic=f"{MonitorTopics(name).group}.shadow",
        start="earliest",
        format="json",
        registry=None,
        labels=None,
        features=(),
        ignore=(),
        watch_only=False,
        # The deployment's verifier workers must get no work from a drill.
        epsilon_sample=0,
        epsilon_of="built-in",
    )


@dataclass
class Shadow:
    watch: Watch
    connection: Connection
    agent: Components
    deadline: Deadline

    def observe(self, records: Mapping[int, Batch], reader: Reader) -> dict[int, Observation]:
        """Write each partition's records to the next shadow partition, and await the answer."""
        sender, watch, places = Sender(self.connection, self.deadline), self.watch, len(records)
        for place, batch in enumerate(records.values()):
            # Text stays text, as the monitor would have read it on the live topic.
            for _ in replay([batch], sender, watch.topic, [place], as_text=batch.columns):
                self.deadline.check("writing the shadow topic")
        ends = {place: reader.extent(watch.topic, place).stop for place in range(places)}
        with closing(Outputs(self.connection, reader, watch)) as outputs:
            while outputs.committed(range(places)) != ends:
                self.agent.check()
                self.deadline.check("waiting for the shadow monitor")
                time.sleep(_POLL_SECONDS)
            return {
                partition: outputs.read(place).observation(0, len(batch))
                for place, (partition, batch) in enumerate(records.items())
            }


@contextmanager
def running_shadow(
    watch: Watch,
    partitions: int,
    connection: Connection,
    cluster: Cluster,
    options: ShadowOptions,
    deadline: Deadline,
    say: Callable[[str], None],
) -> Iterator[Shadow]:
    with ExitStack() as stack:
        seconds = deadline.seconds + options.linger + _SPARE_SECONDS
        shapes = _short_lived(cluster, watch, partitions, seconds)
        if options.keep:
            kept = f"Kept the topics {watch.topics.group}.*; their records expire after"
            stack.callback(say, f"{kept} {seconds / 60:.0f} minutes.")
        else:
            stack.callback(_remove, cluster, list(shapes), [watch.topics.group], say)
        cluster.provide(shapes)
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "shadow.toml")
        config.write_text(as_toml(watch), encoding="utf-8")
        agent = stack.enter_context(components(connection, "drill"))
        served = f"--metrics-host={options.host}", f"--metrics-port={options.port}"
        agent.start("agent", f"--config={config}", *served)
        yield Shadow(watch, connection, agent, deadline)


def check_port(options: ShadowOptions) -> None:
    """Fail before any work, and never take another port, which Prometheus would not scrape."""
    try:
        family, *_, address = socket.getaddrinfo(options.host, options.port)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        raise DriftsieveError(
            f"cannot serve the shadow monitor's metrics on {options.host}:{options.port} "
            f"({error}); if another drill is running, wait for it or give --metrics-port"
        ) from error


def clean_up(connection: Connection, watch: Watch, say: Callable[[str], None]) -> None:
    """Delete what this monitor's earlier drills kept or left."""
    stem = shadow_of(watch, "").topics.group
    pattern = re.compile(rf"({re.escape(stem)}[0-9a-f]{{8}})[.](shadow|{'|'.join(Role)})")
    found = [match for name in connection.check().topics if (match := pattern.fullmatch(name))]
    if not found:
        say(f"No drill of {watch.topics.monitor} has left a topic.")
    elif _remove(Cluster(connection), [m[0] for m in found], sorted({m[1] for m in found}), say):
        say(f"Deleted {len(found)} topics of earlier drills.")
    else:
        raise DriftsieveError("the broker did not delete the topics")


def _short_lived(
    cluster: Cluster, watch: Watch, partitions: int, seconds: float
) -> dict[str, Shape]:
    """They hold the user's data, which must go even if the drill is killed."""
    shapes = cluster.plan(watch.topics, partitions, watch.roles)
    shapes[watch.topic] = shapes[watch.topics[Role.CLEAN]]
    lifetime = dict.fromkeys(("retention.ms", "segment.ms"), str(int(1000 * seconds)))
    return {
        name: replace(shape, settings={**shape.settings, **lifetime, "cleanup.policy": "delete"})
        for name, shape in shapes.items()
    }


def _remove(
    cluster: Cluster, topics: list[str], groups: list[str], say: Callable[[str], None]
) -> bool:
    cluster.delete(topics, groups)
    give_up = time.monotonic() + _DELETION_SECONDS
    try:
        while (left := len(cluster.shapes(topics))) and time.monotonic() < give_up:
            time.sleep(_POLL_SECONDS)
    except BrokerError:
        left = len(topics)
    if left:
        say(f"Could not delete {left} shadow topics. Their records expire; try --clean-up.")
    return not left


def as_toml(watch: Watch) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    values = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in msgspec.to_builtins(watch).items()
        if value is not None
    )
    return "\n".join([f"checkpoint_seconds = {_CHECKPOINT_SECONDS}", "[monitor]", *values])
