"""Decodes Protobuf with message classes that are built from the registry's descriptors."""

from base64 import b64decode
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from confluent_kafka.schema_registry.protobuf import protobuf_to_decimal
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from driftsieve.errors import InputError
from driftsieve.streams.paths import Fields
from driftsieve.topics.registry import Codec, SchemaSet

Convert = Callable[[Any], Any]

_SPELT_BY_PROTOBUF = ("timestamp", "duration", "struct", "wrappers", "field_mask")
"""The well-known files whose messages stand for one plain value."""


def codec_for(schemas: SchemaSet, indexes: list[int] | None) -> Codec:
    """`indexes` lead to the record's message among those of the schema."""
    pool = descriptor_pool.DescriptorPool()
    files = {name: b64decode(text) for name, text in schemas.references.items()}
    place = file = _add(pool, "driftsieve-record", b64decode(schemas.text), files, set())
    names = [file.package] if file.package else []
    for index in indexes or [0]:
        messages = file.message_type if place is file else place.nested_type
        if not 0 <= index < len(messages):
            raise InputError(f"the record's schema has no message at {indexes}")
        place = messages[index]
        names.append(place.name)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))
    read = kind.FromString
    return Codec(
        lambda body: msgspec.to_builtins(_fields_of(read(body))),
        lambda body: json_format.MessageToDict(
            read(body),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        ),
        lambda tree: json_format.ParseDict(tree, kind(), descriptor_pool=pool).SerializeToString(),
    )


def _add(pool: Any, name: str, content: bytes, files: dict[str, bytes], added: set[str]) -> Any:
    file = FileDescriptorProto.FromString(content)
    file.name = name
    added.add(name)
    for needed in file.dependency:
        if needed not in added:
            # The registry leaves out Google's and Confluent's files, which its client has loaded.
            known = descriptor_pool.Default().FindFileByName
            _add(pool, needed, files.get(needed) or known(needed).serialized_pb, files, added)
    pool.Add(file)
    return file


def _fields_of(message: Any) -> Fields:
    """A field that is left out has its default, unless the schema can tell it from unset."""
    plain, others = _plan(message.DESCRIPTOR)
    fields = {name: getattr(message, name) for name in plain}
    for name, may_be_unset, convert in others:
        if not may_be_unset or message.HasField(name):
            fields[name] = convert(getattr(message, name))
    return fields


@lru_cache(maxsize=1000)
def _plan(descriptor: Any) -> tuple[list[str], list[tuple[str, bool, Convert]]]:
    plain, others = [], []
    for field in descriptor.fields:
        may_be_unset = field.has_presence and not field.has_default_value
        if (convert := _converter(field)) is _same and not may_be_unset:
            plain.append(field.name)
        else:
            others.append((field.name, may_be_unset, convert))
    return plain, others


def _converter(field: Any) -> Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = _single(field.message_type.fields_by_name["value"])
        return lambda entries: {str(key): entry(entries[key]) for key in sorted(entries)}
    single = _single(field)
    return (lambda values: list(map(single, values))) if field.is_repeated else single


def _single(field: Any) -> Convert:
    if field.enum_type:
        names = {each.number: each.name for each in reversed(field.enum_type.values)}
        return lambda number: names.get(number, number)
    if (kind := field.message_type) is None:
        return _same
    if kind.full_name == "confluent.type.Decimal":
        return protobuf_to_decimal
    if kind.file.name in (f"google/protobuf/{name}.proto" for name in _SPELT_BY_PROTOBUF):
        spell: Convert = json_format.MessageToDict
        return spell
    return _fields_of


def _same(value: Any) -> Any:
    return value
