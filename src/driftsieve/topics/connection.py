"""How every component reaches the cluster."""

import logging
import re
import time
from contextlib import suppress
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.topics.security import Sasl, Tls

ANSWER_SECONDS = 15.0
"""How long a request may take once the broker has been reached."""

_CONNECT_SECONDS = 6.0
_ATTEMPT_SECONDS = 0.5
_DEFAULT_PORT = "9092"
_DENIALS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)
# librdkafka has the same codes for a refusal and for a broker that restarts in mid-handshake, and
# only its words tell them apart.
_REFUSALS = {
    "SASL authentication error: (?!.*Local:)": "refused the login: check the username, password "
    "and mechanism",
    "Unsupported SASL mechanism": "does not offer this SASL mechanism",
    "not valid in current SASL state": "takes no SASL login on this port",
    "certificate verify failed": "has a certificate that is not trusted, has expired or is for "
    "another host: check tls.ca_file and the address",
    "alert (bad certificate|certificate|unknown ca)": "wants a client certificate that it trusts: "
    "check tls.certificate_file",
}

# librdkafka reports each failed attempt; the error that follows says all of it in one line.
_client_log = logging.getLogger("driftsieve.librdkafka")
_client_log.addHandler(logging.NullHandler())
_client_log.propagate = False


class BrokerError(DriftsieveError):
    """The cluster could not be reached, or refused a request."""


class AccessError(DriftsieveError):
    """A login, a certificate or a right was refused. Unlike a `BrokerError`, no wait mends it."""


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
        """The configuration of a confluent-kafka client, with `settings` on top.

        Polling the client raises `AccessError` once a login or a certificate has been refused.
        """
        protocol = "SSL" if self.encryption else "PLAINTEXT"
        common = {
            "bootstrap.servers": ",".join(self.servers),
            "client.id": "driftsieve",
            "security.protocol": f"SASL_{protocol}" if self.sasl else protocol,
            "logger": _client_log,
            "error_cb": self._raise_if_refused,
        }
        for part in (self.encryption, self.sasl):
            common |= part.config() if part else {}
        return common | (settings or {})

    def check(self, seconds: float = _CONNECT_SECONDS) -> Any:
        """The cluster's metadata. Fails soon if no broker answers."""
        failures: list[KafkaError] = []
        client = Producer(self.config({"error_cb": failures.append}))
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                return client.list_topics(timeout=_ATTEMPT_SECONDS)
            except KafkaException:
                client.poll(0)
            for failure in failures:
                self._raise_if_refused(failure)
        raise BrokerError(
            f"no Kafka broker answered at {self.bootstrap} within {seconds:.0f} seconds "
            f"({self._explain(failures)})"
        )

    def check_access(self) -> None:
        """Raise if a wait for the broker is in vain, for callers that cannot poll their client."""
        with suppress(BrokerError):
            self.check(2 * _ATTEMPT_SECONDS)

    def _explain(self, failures: list[KafkaError]) -> str:
        """A broker hangs up without a word on a client that skips TLS or the login."""
        if not failures:
            return "no reply came"
        said = [each.str() for each in failures if each.code() != KafkaError._ALL_BROKERS_DOWN]
        if any("SSL handshake failed" in words for words in said):
            return "it hung up on TLS, so this may be a port without TLS"
        if said and not any("Disconnected" in words for words in said):
            return said[-1]
        parts = {"TLS ([kafka.tls])": self.encryption, "a login ([kafka.sasl])": self.sasl}
        unset = " or ".join(name for name, part in parts.items() if part is None)
        return f"it hung up, so it may want {unset or 'another port'}"

    def _raise_if_refused(self, error: KafkaError) -> None:
        for words, meaning in _REFUSALS.items():
            if re.search(words, error.str()):
                raise AccessError(f"the broker at {self.bootstrap} {meaning} ({error.str()})")


def raise_if_denied(error: KafkaError, action: str) -> None:
    if error.code() in _DENIALS:
        raise AccessError(f"the broker's ACLs do not allow us to {action}")


def reason(error: KafkaException) -> str:
    return str(error.args[0].str())
