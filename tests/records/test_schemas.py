"""Avro, Protobuf and JSON Schema from Confluent's serializers, and a registry that misbehaves."""

import datetime
import json
import ssl
import time
import uuid
from decimal import Decimal

import pytest
import trustme
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import timestamp_pb2, wrappers_pb2
from support.formats import CONTEXT, avro_record, client_of, encoded, message_class
from support.registry import loopback_registry

from driftsieve.errors import InputError
from driftsieve.streams.paths import Choice
from driftsieve.topics import registry as module
from driftsieve.topics.connection import AccessError
from driftsieve.topics.formats import Registry
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Record
from driftsieve.topics.records import Decoder
from driftsieve.topics.registry import RegistryError, Schemas
from driftsieve.topics.security import Tls

ROW = {"x": 0.5, "card": {"country": "NL"}, "label": 1}
FLAT = {"x": 0.5, "card.country": "NL", "label": 1}
KINDS = ("avro", "protobuf", "json-schema")


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(module, "_PAUSE_SECONDS", 0)
    with loopback_registry() as registry:
        yield registry


def decoder_of(registry, kind, choice=None, patience=None, **settings):
    return Decoder(
        kind,
        choice,
        Schemas(Registry(url=registry.url, allow_cleartext=True, **settings), patience),
    )


def record(value, headers=(), timestamp=0):
    return Record(0, timestamp, None, value, list(headers))


def test_avro_with_references_logical_types_unions_enums_and_a_later_schema(registry):
    client, place = client_of(registry), avro_record("geo.Place", country="string")
    client.register_schema("place", Schema(json.dumps(place), "AVRO"))
    to_place = [SchemaReference("geo.Place", "place", 1)]
    card = avro_record("Card", home="geo.Place", used="geo.Place")
    client.register_schema("card", Schema(json.dumps(card), "AVRO", to_place))
    payment = avro_record(
        "Payment",
        card=["null", "Card"],
        amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        at={"type": "long", "logicalType": "timestamp-millis"},
        day={"type": "int", "logicalType": "date"},
        key={"type": "string", "logicalType": "uuid"},
        either=["null", "double", "string"],
        kind={"type": "enum", "name": "Kind", "symbols": ["WEB", "SHOP"]},
        raw="bytes",
        tags={"type": "map", "values": "int"},
        items={"type": "array", "items": "int"},
    )
    schema = Schema(json.dumps(payment), "AVRO", [SchemaReference("Card", "card", 1), *to_place])
    given = {
        "card": {"home": {"country": "NL"}, "used": {"country": "BE"}},
        "amount": Decimal("12.50"),
        "at": datetime.datetime(2026, 1, 2, 3, tzinfo=datetime.UTC),
        "day": datetime.date(2026, 1, 2),
        "key": uuid.UUID(int=7),
        "either": "high",
        "kind": "SHOP",
        "raw": b"\xff",
        "tags": {"a": 1},
        "items": [1, 2],
    }
    decoder = decoder_of(registry, "avro")
    assert decoder.rows_of(record(AvroSerializer(client, schema)(given, CONTEXT))) == [
        {
            "card.home.country": "NL",
            "card.used.country": "BE",
            "amount": "12.50",
            "at": "2026-01-02T03:00:00Z",
            "day": "2026-01-02",
            "key": "00000000-0000-0000-0000-000000000007",
            "either": "high",
            "kind": "SHOP",
            "raw": "/w==",
            "tags.a": 1,
        }
    ]
    rows = [{"a": 1, "b": 2.5}, {"b": 3.5, "c": "new"}, {"a": 4, "b": 5.5}]
    values = [encoded("avro", [row], client)[0] for row in rows]
    (decoded,) = decoder.decode(list(map(record, values)))
    assert decoded.batch.to_records() == [dict.fromkeys("abc") | row for row in rows]


def test_protobuf_with_imports_defaults_presence_enums_and_a_nested_message_type(registry):
    place = """name: "geo/place.proto" package: "geo" syntax: "proto3"
        message_type {name: "Place" field {name: "country" number: 1 type: TYPE_STRING}}"""
    payment = """name: "payment.proto" package: "shop" syntax: "proto3"
        dependency: ["geo/place.proto", "google/protobuf/timestamp.proto"]
        dependency: "google/protobuf/wrappers.proto"
        enum_type {name: "Kind" value {name: "WEB" number: 0} value {name: "SHOP" number: 1}}
        message_type {name: "Other"}
        message_type {name: "Outer" nested_type {name: "Payment"
            field {name: "label" number: 1 type: TYPE_INT32}
            field {name: "kind" number: 2 type_name: ".shop.Kind"}
            field {name: "place" number: 3 type_name: ".geo.Place"}
            field {name: "at" number: 4 type_name: ".google.protobuf.Timestamp"}
            field {name: "fee" number: 5 type_name: ".google.protobuf.DoubleValue"}
            field {name: "items" number: 6 type: TYPE_INT64 label: LABEL_REPEATED}
            field {name: "tags" number: 7 type_name: "TagsEntry" label: LABEL_REPEATED}
            field {name: "age" number: 8 type: TYPE_INT32 oneof_index: 0 proto3_optional: true}
            oneof_decl {name: "_age"}
            nested_type {name: "TagsEntry" options {map_entry: true}
                field {name: "key" number: 1 type: TYPE_INT32}
                field {name: "value" number: 2 type: TYPE_BOOL}}}}"""
    message = message_class(
        "shop.Outer.Payment", place, payment, needs=[timestamp_pb2, wrappers_pb2]
    )
    serialize = ProtobufSerializer(message, client_of(registry))
    full = message(label=1, kind=1, place={"country": "NL"}, items=[2**60], tags={3: True}, age=0)
    full.at.seconds, full.fee.value = 86_400, 0.0
    everything = Choice(features=tuple(field.name for field in message.DESCRIPTOR.fields))
    decoder = decoder_of(registry, "protobuf", everything)
    rows = [
        decoder.rows_of(record(serialize(m, CONTEXT))) for m in (message(), message(kind=9), full)
    ]
    assert rows[:2] == [[{"label": 0, "kind": "WEB"}], [{"label": 0, "kind": 9}]]
    assert rows[2] == [
        {
            "label": 1,
            "kind": "SHOP",
            "place.country": "NL",
            "at": "1970-01-02T00:00:00Z",
            "fee": 0.0,
            "items.0": 2**60,
            "tags.3": True,
            "age": 0,
        }
    ]


def test_a_schema_may_be_named_in_a_header(registry):
    context = SerializationContext("records", MessageField.VALUE, headers := [])
    settings = {"schema.id.serializer": header_schema_id_serializer}
    schema = json.dumps(avro_record("Row", label="int"))
    value = AvroSerializer(client_of(registry), schema, conf=settings)({"label": 0}, context)
    assert decoder_of(registry, "avro").rows_of(record(value, headers)) == [{"label": 0}]


@pytest.mark.parametrize("kind", KINDS)
def test_bad_records_are_dead_letters_and_their_neighbours_are_read(registry, kind):
    client = client_of(registry)
    (good,) = encoded(kind, [ROW], client)
    (other,) = encoded(KINDS[KINDS.index(kind) - 1], [ROW], client)
    bad = {
        good[:-1]: "does not fit|not a JSON object",
        good + b"\x0f": "does not fit|longer than|not a JSON object",
        b"\0\0\0\0\x63" + good[5:]: "has no schema 99",
        other[:5] + good[5:]: f"and not {kind}",
        b'{"label": 1}': "does not name its schema",
        b"\0\0": "does not name its schema",
        b"": "does not name its schema",
    }
    decoder = decoder_of(registry, kind)
    for value, reason in bad.items():
        with pytest.raises(InputError, match=reason):
            decoder.rows_of(record(value))
    letters, rows = decoder.decode([record(value) for value in (good, *bad, good)])
    assert [each.record.value for each in letters.dead_letters] == list(bad)
    assert rows.batch.to_records() == [FLAT, FLAT]


def test_avro_defaults_are_not_read(registry):
    fields = [
        {"name": "default", "type": "string", "default": None},
        {"name": "b", "type": {"type": "enum", "name": "E", "symbols": ["A"], "default": "B"}},
    ]
    inner = {"type": "record", "name": "Inner", "fields": fields}
    outer = inner | {"name": "Outer", "fields": [{"name": "a", "type": "Inner", "default": 1}]}
    client = client_of(registry)
    client.register_schema("inner", Schema(json.dumps(inner), "AVRO"))
    to_inner = [SchemaReference("Inner", "inner", 1)]
    client.register_schema("outer", Schema(json.dumps(outer), "AVRO", to_inner))
    rows = decoder_of(registry, "avro").rows_of(record(b"\0\0\0\0\2\2x\0"))
    assert rows == [{"a.default": "x", "a.b": "A"}]


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
@pytest.mark.parametrize("text", ['{"type": "Missing"}', "AAAA"])
@pytest.mark.parametrize("references", [[], [{"name": "self", "subject": "self", "version": 1}]])
def test_a_schema_that_does_not_parse_costs_only_its_own_records(registry, kind, text, references):
    (good,) = encoded(kind, [ROW], client_of(registry))
    registry.schemas.append({"schema": text, "schemaType": kind.upper(), "references": references})
    registry.subjects["self"] = [number := len(registry.schemas)]
    bad, before = number.to_bytes(5, "big") + good[5:], registry.requests
    letters, rows = decoder_of(registry, kind).decode(list(map(record, [bad] * 20 + [good])))
    reasons = [letter.reason.partition(" (")[0] for letter in letters.dead_letters]
    assert reasons == [f"schema {number} cannot be parsed"] * 20
    assert (rows.batch.to_records(), registry.requests - before < 5) == ([FLAT], True)


FAULTS = [
    (None, None),
    (500, {"error_code": 50001, "message": "Error in the backend data store"}),
    (429, {"error_code": 42901, "message": "Too many requests"}),
    (404, "<html>No such route</html>"),
    (200, "<html>Down for maintenance</html>"),
    (200, {}),
]


def test_an_outage_is_waited_out_or_stops_and_makes_no_dead_letter(registry):
    good = record(encoded("avro", [ROW], client_of(registry))[0])
    registry.faults = list(FAULTS)
    decoder = decoder_of(registry, "avro", patience=(patience := Patience(endless=True)))
    assert (decoder.rows_of(good), registry.faults) == ([FLAT], [])

    later = record(encoded("avro", [{"label": 0}], client_of(registry))[0])
    patience._stop_by = 0  # As some seconds after SIGTERM.
    for fault in FAULTS:
        registry.faults = [fault]
        assert decoder.rows_of(good) == [FLAT]
        with pytest.raises(RegistryError, match="cannot get schema 2 from the registry at http"):
            list(decoder.decode([later]))
    registry.schemas.clear()
    with pytest.raises(RegistryError, match="has lost schema 1"):
        list(decoder.decode([later]))


def test_a_replica_gets_time_to_hear_of_a_new_schema(registry, monkeypatch):
    (value,) = encoded("avro", [ROW], client_of(registry))
    decoder = decoder_of(registry, "avro")
    monkeypatch.setattr(module.time, "sleep", (pauses := []).append)
    registry.faults = [(404, {"error_code": 40403, "message": "Schema not found"})]
    assert decoder.rows_of(record(value, timestamp=1000 * time.time())) == [FLAT]
    assert 0 < sum(pauses) <= 2
    before = registry.requests
    list(decoder.decode([record(b"\0\0\0\0\x63\0")] * 100))
    assert registry.requests == before + 2


def test_a_wrong_login_stops_without_showing_the_password():
    with loopback_registry("ann:open sesame") as registry:
        client = client_of(registry, **{"basic.auth.user.info": "ann:open sesame"})
        good = record(encoded("avro", [ROW], client)[0])
        right = decoder_of(registry, "avro", username="ann", password="open sesame")
        assert right.rows_of(good) == [FLAT]
        with pytest.raises(AccessError, match="refused the login") as refusal:
            decoder_of(registry, "avro", username="ann", password="sesame").rows_of(good)
    settings = Registry(url="https://127.0.0.1", username="ann", password="sesame")
    assert "sesame" not in f"{refusal.value} {settings}"
    with pytest.raises(InputError, match="not in its url") as refusal:
        Registry(url="http://ann:sesame@127.0.0.1")
    assert "sesame" not in str(refusal.value)


def test_tls_checks_both_sides_and_a_refused_certificate_stops(tmp_path):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("registry.test").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(stranger := tmp_path / "stranger.pem")
    authority.issue_cert("agent").private_key_and_cert_chain_pem.write_to_path(
        own := tmp_path / "own"
    )
    right = {"ca_file": ca_file, "certificate_file": own, "verify_host_name": False}
    with loopback_registry(tls=context) as registry:
        registry.schemas.append({"schema": "{}", "schemaType": "JSON"})
        good = record(b'\0\0\0\0\1{"label": 1}')
        assert decoder_of(registry, "json-schema", tls=Tls(**right)).rows_of(good) == [{"label": 1}]
        for wrong in ({"ca_file": stranger}, {"verify_host_name": True}):
            with pytest.raises(AccessError, match="TLS with the registry"):
                decoder_of(registry, "json-schema", tls=Tls(**right | wrong)).rows_of(good)
