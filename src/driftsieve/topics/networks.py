"""The user's networks in a monitor's compacted `networks` topic, one for each model version."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass, field

import msgspec

from driftsieve.errors import InputError
from driftsieve.monitor.user_network import UserNetwork, version_name
from driftsieve.topics.connection import BrokerError, Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.messages import NetworkMessage, decode
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.parts import Head, PartStore
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

LARGEST_NETWORK = 64 << 20
"""In bytes, at eight a weight."""

_REFRESH_SECONDS = 1.0
_CACHED_VERSIONS = 4

log = logging.getLogger(__name__)


def publish_network(
    bootstrap: str | Connection,
    monitor: str,
    network: UserNetwork,
    version: object = None,
    *,
    replace: bool = False,
) -> bool:
    """Give the workers the network of one model version. False if they have it already.

    Leave `version` out for a monitor with no model version field. A version keeps its network
    unless `replace` is true.
    """
    topics, name = MonitorTopics(monitor), version_name(version)
    value = NetworkMessage.of(network).encode()
    if len(value) > LARGEST_NETWORK:
        raise InputError(
            f"the network takes {len(value) >> 20} MiB, at 8 bytes a weight, and the limit on "
            f"Kafka is {LARGEST_NETWORK >> 20} MiB"
        )
    connection = Connection(bootstrap) if isinstance(bootstrap, str) else bootstrap
    Cluster(connection).ensure_networks(topics)
    store = _store(Sender(connection), topics, name)
    with closing(Reader(connection)) as reader:
        try:
            published = _read(store, reader)
        except InputError:
            published = None  # No worker can use what is there.
        if published and published.digest == network.digest:
            return False
        if published and not replace:
            raise InputError(
                f"{monitor!r} has another network for {described(name)}; publish this one as a "
                "new version, or with --replace"
            )
        store.write(Head(), value, stamp=int(network.digest, 16))
        store.sender.flush()
        # A broker that keeps too little of a topic has dropped the first parts by now.
        _read(store, reader)
    return True


def described(version: str) -> str:
    return f"version {version!r}" if version else "records without a version field"


@dataclass
class PublishedNetworks:
    """Finds one monitor's networks, within a second of their publication."""

    topics: MonitorTopics
    sender: Sender
    reader: Reader
    _cached: dict[str, UserNetwork | None] = field(default_factory=dict)
    _extent: range = range(0)
    _refresh_at: float = 0.0

    def get(self, version: str) -> UserNetwork | None:
        if time.monotonic() >= self._refresh_at:
            self._refresh()
        if version not in self._cached:
            if len(self._cached) == _CACHED_VERSIONS:
                del self._cached[next(iter(self._cached))]
            self._cached[version] = self._load(version)
        return self._cached[version]

    def _refresh(self) -> None:
        try:
            extent = self.reader.extent(self.topics[Role.NETWORKS], 0)
        except BrokerError:
            extent = range(0)  # One monitor's missing topic must not stop the others' worker.
        if extent != self._extent:
            self._cached.clear()
        self._extent, self._refresh_at = extent, time.monotonic() + _REFRESH_SECONDS

    def _load(self, version: str) -> UserNetwork | None:
        subject, cause = (self.topics.monitor, described(version)), "none is published"
        try:
            store = _store(self.sender, self.topics, version)
            if self._extent and (network := _read(store, self.reader)):
                log.info("%s: the network for %s is %s", *subject, network.digest)
                return network
        except InputError as error:
            cause = str(error)
        log.warning("%s: no network for %s: %s", *subject, cause)
        return None


def _store(sender: Sender, topics: MonitorTopics, version: str) -> PartStore:
    # In quotes, so that no version's key is that of a part of another.
    return PartStore(sender, topics[Role.NETWORKS], 0, msgspec.json.encode(version))


def _read(store: PartStore, reader: Reader) -> UserNetwork | None:
    found = store.read(reader, Head)
    return decode(found[1], NetworkMessage).network() if found else None
