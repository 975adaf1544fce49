"""Decodes Avro with the writer's schema."""

import json
from io import BytesIO
from typing import Any

import fastavro
import msgspec

from driftsieve.errors import InputError
from driftsieve.topics.registry import Codec, SchemaSet


def codec_for(schemas: SchemaSet, _: list[int] | None) -> Codec:
    named: dict[str, Any] = {}
    for text in schemas.references.values():
        fastavro.parse_schema(_load(text), named)
    schema = fastavro.parse_schema(_load(schemas.text), named)

    def load(body: bytes) -> Any:
        source = BytesIO(body)
        record = fastavro.schemaless_reader(source, schema, None)
        if source.read(1):
            raise InputError("the record is longer than its schema says")
        return record

    def dump(record: Any) -> bytes:
        fastavro.schemaless_writer(sink := BytesIO(), schema, record)
        return sink.getvalue()

    # Times become ISO text, decimals and UUIDs their spelling, and bytes Base64.
    return Codec(lambda body: msgspec.to_builtins(load(body)), load, dump)


def _load(text: str) -> Any:
    """Without its defaults, which only a reader's schema needs, and which are often mistyped."""
    return json.loads(text, object_pairs_hook=lambda kv: {k: v for k, v in kv if k != "default"})
