"""Finds the schema of a record in a Schema Registry, and tells an outage from a bad record."""

import logging
import math
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import BytesIO
from typing import Any, NamedTuple, TypeVar

import httpx2
import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.serde import SchemaId

from driftsieve.errors import DriftsieveError, InputError, printable
from driftsieve.topics.connection import AccessError, BrokerError
from driftsieve.topics.formats import SCHEMA_TYPES, WRONG_SETTINGS, Format, Registry
from driftsieve.topics.json_records import parse_json
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Record

Answer = TypeVar("Answer")
Parse = Callable[[bytes], Any]

_ID_HEADER = "__value_schema_id"
_NO_SUCH_SCHEMA = 40403
_ANSWER_SECONDS = 3.0
_PAUSE_SECONDS = 0.5
_REPLICA_LAG_SECONDS = 2.0
_MOST_PARSERS = 1000

log = logging.getLogger(__name__)


class RegistryError(DriftsieveError):
    """The registry cannot give a schema. No record is at fault, so none becomes a dead letter."""


class SchemaSet(NamedTuple):
    """A schema, and by name all that it refers to, each after those that it needs itself."""

    text: str
    references: dict[str, str]


class Codec(NamedTuple):
    """What one schema does to a record's body."""

    parse: Parse
    load: Parse = parse_json
    """As dicts and lists with the paths of `parse`, and values that `dump` takes back."""
    dump: Callable[[Any], bytes] = msgspec.json.encode


class Schemas:
    """Decodes each record with the schema that it was written with, which is fetched once."""

    def __init__(self, registry: Registry, patience: Patience | None = None) -> None:
        self._url, self._patience = registry.url, patience or Patience()
        self._client = _client(registry)
        self._parsers: dict[tuple[Format, bytes], Codec] = {}
        self._unknown: dict[bytes, float] = {}
        """When the registry last said that it has no such schema."""
        self._found_last: SchemaId | None = None

    def parse(self, record: Record, kind: Format) -> Any:
        """Raises InputError only for a fault of the record."""
        codec, body = self.codec(record, kind)
        try:
            return codec.parse(body)
        except InputError:
            raise
        except Exception as error:  # The decoders raise whatever they stumble over.
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the record does not fit its schema ({cause})") from error

    def codec(self, record: Record, kind: Format) -> tuple[Codec, bytes]:
        """That of the record's schema, and the body, which is the end of its value."""
        frame, body = _split(record, kind)
        if (codec := self._parsers.get((kind, frame))) is None:
            if len(self._parsers) == _MOST_PARSERS:
                self._parsers.clear()
            codec = self._parsers[kind, frame] = self._parser(frame, kind, record.timestamp)
        return codec, body

    def _parser(self, frame: bytes, kind: Format, timestamp: int) -> Codec:
        identity = SchemaId(SCHEMA_TYPES[kind])
        identity.from_bytes(BytesIO(frame))
        name, form = identity.guid or identity.id, "serialized" if kind == "protobuf" else None
        schema, asked_at = None, time.time()
        # An answer that was given well after a record was written holds for that record.
        if timestamp / 1000 + _REPLICA_LAG_SECONDS >= self._unknown.get(frame, -math.inf):
            schema = self._ask(f"schema {name}", lambda: self._look_up(identity, form, timestamp))
            if schema is None:
                if len(self._unknown) == _MOST_PARSERS:
                    self._unknown.clear()
                self._unknown[frame] = asked_at
        if schema is None:
            raise InputError(f"the registry has no schema {name}; {WRONG_SETTINGS}")
        if (found := schema.schema_type or "AVRO") != SCHEMA_TYPES[kind]:
            return _refusing(f"schema {name} is {found} and not {kind}; {WRONG_SETTINGS}")
        if kind == "json-schema":
            return Codec(parse_json)
        schemas = SchemaSet(schema.schema_str or "", self._references(schema, form, {}))
        # Each of the two libraries is slow to import, and a topic needs one.
        module = import_module(f"driftsieve.topics.{kind}_records")
        try:
            codec: Codec = module.codec_for(schemas, identity.message_indexes)
        except InputError as error:
            return _refusing(str(error))
        except Exception as error:  # A schema never changes, so waiting would not mend it.
            reason = f"schema {name} cannot be parsed ({type(error).__name__}: {error})"
            log.warning("%s; its records become dead letters", printable(reason))
            return _refusing(reason)
        return codec

    def _look_up(self, identity: SchemaId, form: str | None, timestamp: int) -> Schema | None:
        """None only if a registry in good order knows no such schema."""
        with suppress(_UnknownError):
            return self._get(identity, form)
        # A replica may not have heard of a schema that was registered a moment ago.
        if abs(age := time.time() - timestamp / 1000) < _REPLICA_LAG_SECONDS:
            time.sleep(_REPLICA_LAG_SECONDS - age)
            with suppress(_UnknownError):
                return self._get(identity, form)
        if self._found_last:
            # A registry that has lost its store also knows none of those that it gave before.
            self._get(self._found_last, form)
        return None

    def _get(self, identity: SchemaId, form: str | None) -> Schema:
        try:
            self._client.clear_caches()
            if identity.guid:
                schema = self._client.get_schema_by_guid(str(identity.guid), form)
            else:
                schema = self._client.get_schema(identity.id or 0, fmt=form)
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                raise _UnknownError(f"it has lost schema {identity.guid or identity.id}") from None
            raise
        schema, self._found_last = _checked(schema), identity
        return schema

    def _references(
        self, schema: Schema, form: str | None, found: dict[str, str]
    ) -> dict[str, str]:
        for reference in schema.references or ():
            name, place = str(reference.name), (str(reference.subject), reference.version or 0)
            if name not in found:
                ask = partial(self._version, *place, form)
                inner = self._ask(f"version {place[1]} of {place[0]}", ask)
                found[name] = ""  # Ends a circle of references.
                self._references(inner, form, found)
                del found[name]
                found[name] = inner.schema_str or ""
        return found

    def _version(self, subject: str, version: int, form: str | None) -> Schema:
        return _checked(self._client.get_version(subject, version, deleted=True, fmt=form).schema)

    def _ask(self, what: str, question: Callable[[], Answer]) -> Answer:
        cause = ""
        with suppress(BrokerError):
            for _ in self._patience.attempts(f"get {what}", of="the registry"):
                try:
                    self._client.clear_caches()  # They would keep a wrong answer too.
                    return question()
                except Exception as error:  # A proxy in its place may answer anything.
                    self._raise_if_denied(error)
                    if not cause:
                        log.warning("waiting for %s from %s: %s", what, self._url, _brief(error))
                    cause = _brief(error)
                time.sleep(_PAUSE_SECONDS)
        raise RegistryError(f"cannot get {what} from the registry at {self._url}: {cause}")

    def _raise_if_denied(self, error: Exception) -> None:
        if (status := getattr(error, "http_status_code", None)) in (401, 403):
            raise AccessError(f"the registry at {self._url} refused the login ({status})") from None
        if isinstance(error, httpx2.TransportError) and _is_about_certificates(error):
            raise AccessError(f"TLS with the registry at {self._url} failed: {error}") from None


class _UnknownError(Exception):
    """The registry's own word that it has no such schema."""


def _refusing(reason: str) -> Codec:
    def refuse(_: bytes) -> None:
        raise InputError(reason)

    return Codec(refuse)


def _checked(schema: Schema) -> Schema:
    if not schema.schema_str:
        raise ValueError("its answer holds no schema")
    return schema


def _brief(error: Exception) -> str:
    """Without the body of the answer, in which a proxy may repeat the login."""
    if isinstance(error, SchemaRegistryError):
        return f"it answered with status {error.http_status_code}, code {error.error_code}"
    return str(error) or type(error).__name__


def _is_about_certificates(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return any(word in str(getattr(error, "reason", "")) for word in ("CERTIFICATE", "UNKNOWN_CA"))


def _client(registry: Registry) -> SchemaRegistryClient:
    config: dict[str, Any] = {"url": registry.url, "timeout": _ANSWER_SECONDS, "max.retries": 0}
    if registry.password:
        config["basic.auth.user.info"] = f"{registry.username}:{registry.password.reveal()}"
    if tls := registry.tls:
        given = tls.config()
        names = ("ca.location", "certificate.location", "key.location", "key.password")
        config |= {key: given[key] for name in names if (key := f"ssl.{name}") in given}
    client = SchemaRegistryClient(config)
    if tls:
        # The client has no setting for this, but shares the context with its connections.
        client._rest_client.verify.check_hostname = tls.verify_host_name
    # It would log every request.
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    return client


def _split(record: Record, kind: Format) -> tuple[bytes, bytes]:
    """The bytes that name the schema, from a header or the start of the value, and the rest."""
    value = record.value or b""
    header = dict(record.headers).get(_ID_HEADER) if record.headers else None
    if header is None and value[:1] == b"\0":
        # The usual frames: an id, and for Protobuf a zero for the schema's first message.
        if kind != "protobuf" and len(value) >= 5:
            return value[:5], value[5:]
        if value[5:6] == b"\0":
            return value[:6], value[6:]
    try:
        end = SchemaId(SCHEMA_TYPES[kind]).from_bytes(BytesIO(header or value)).tell()
    except Exception:
        raise InputError(f"the record does not name its schema; {WRONG_SETTINGS}") from None
    return (header[:end], value) if header else (value[:end], value[end:])
