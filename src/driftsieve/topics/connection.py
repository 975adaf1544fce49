"""How every component reaches the cluster."""

import logging
from typing import Any

import msgspec
from confluent_kafka import KafkaException, Producer

from driftsieve.errors import DriftsieveError, InputError

ANSWER_SECONDS = 15.0
"""How long a request may take once the broker has been reached."""

_CONNECT_SECONDS = 6.0
_DEFAULT_PORT = "9092"

# librdkafka reports each failed attempt; the error that follows says all of it in one line.
_client_log = logging.getLogger("driftsieve.librdkafka")
_client_log.addHandler(logging.NullHandler())
_client_log.propagate = False


class BrokerError(DriftsieveError):
    """The cluster could not be reached, or refused a request."""


class Connection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    bootstrap: str
    """Brokers as `host:port`, separated by commas."""

    @property
    def servers(self) -> list[str]:
        servers = [server.strip() for server in self.bootstrap.split(",")]
        if not all(servers) or "://" in self.bootstrap:
            raise InputError(f"expected brokers as host:port, got {self.bootstrap!r}")
        return [server if ":" in server else f"{server}:{_DEFAULT_PORT}" for server in servers]

    def config(self, settings: dict[str, Any] | None = None) -> dict[str, Any]:
        """The configuration of a confluent-kafka client, with `settings` on top."""
        common = {"bootstrap.servers": ",".join(self.servers), "client.id": "driftsieve"}
        return common | {"logger": _client_log} | (settings or {})

    def check(self) -> Any:
        """The cluster's metadata. Fails soon if no broker answers."""
        try:
            return Producer(self.config()).list_topics(timeout=_CONNECT_SECONDS)
        except KafkaException as error:
            raise BrokerError(
                f"no Kafka broker answered at {self.bootstrap} within {_CONNECT_SECONDS:.0f} "
                f"seconds ({reason(error)})"
            ) from error


def reason(error: KafkaException) -> str:
    return str(error.args[0].str())
