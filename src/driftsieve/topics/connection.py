"""How every component reaches the cluster."""

import logging
from typing import Any

import msgspec
from confluent_kafka import KafkaException, Producer

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.topics.security import Sasl, Tls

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
    tls: Tls | bool | None = None
    """True trusts the system's authorities. By default, on wherever there is a password."""
    sasl: Sasl | None = None

    def __post_init__(self) -> None:
        if "@" in self.bootstrap:
            raise InputError("expected brokers as host:port; a login goes under [kafka.sasl]")
        if "://" in self.bootstrap or not all(map(str.strip, self.bootstrap.split(","))):
            raise InputError(f"expected brokers as host:port, got {self.bootstrap!r}")
        if self.tls is False and self.sasl and not self.sasl.allow_cleartext:
            raise InputError("to send a password without TLS, set sasl.allow_cleartext = true")

    @property
    def encryption(self) -> Tls | None:
        """The TLS settings in force."""
        if isinstance(self.tls, Tls):
            return self.tls
        return Tls() if self.tls or (self.sasl and not self.sasl.allow_cleartext) else None

    @property
    def servers(self) -> list[str]:
        servers = [server.strip() for server in self.bootstrap.split(",")]
        return [server if ":" in server else f"{server}:{_DEFAULT_PORT}" for server in servers]

    def config(self, settings: dict[str, Any] | None = None) -> dict[str, Any]:
        """The configuration of a confluent-kafka client, with `settings` on top."""
        common = {"bootstrap.servers": ",".join(self.servers), "client.id": "driftsieve"}
        protocol = "SSL" if self.encryption else "PLAINTEXT"
        common["security.protocol"] = f"SASL_{protocol}" if self.sasl else protocol
        for part in (self.encryption, self.sasl):
            common |= part.config() if part else {}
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
