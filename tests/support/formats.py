"""Writes rows in each format as a user would: with Confluent's serializers, or pyarrow."""

import json

import pyarrow as pa
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto

CONTEXT = SerializationContext("records", MessageField.VALUE)

_AVRO_TYPES = {float: "double", int: "long", str: "string"}
_PROTOBUF_TYPES = {float: "TYPE_DOUBLE", int: "TYPE_INT64", str: "TYPE_STRING"}


def client_of(registry, **settings):
    return SchemaRegistryClient({"url": registry.url} | settings)


def avro_record(name, **types):
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return {"type": "record", "name": name, "fields": fields}


def message_class(name, *files, needs=()):
    """From descriptors in Protobuf's text format, which is what `protoc` would make."""
    pool = descriptor_pool.DescriptorPool()
    for module in needs:
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for file in files:
        pool.Add(text_format.Parse(file, FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def arrow_message(table, compression=None, rows_a_batch=None):
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table, rows_a_batch)
    return sink.getvalue().to_pybytes()


def arrow_rows(value):
    return pa.ipc.open_stream(value).read_all().to_pylist()


def encoded(kind, rows, client=None, rows_a_message=1000):
    """The values of the messages for rows that are all like the first, nested or not."""
    if kind == "json":
        return [json.dumps(row).encode() for row in rows]
    if kind == "arrow":
        starts = range(0, len(rows), rows_a_message)
        return [arrow_message(pa.Table.from_pylist(rows[n : n + rows_a_message])) for n in starts]
    if kind == "protobuf":
        message = message_class("Row", f'name: "row.proto" syntax: "proto3" {_proto(rows[0])}')
        serializer, rows = ProtobufSerializer(message, client), [message(**row) for row in rows]
    elif kind == "avro":
        serializer = AvroSerializer(client, json.dumps(_avro(rows[0])))
    else:
        schema = {"title": "Row", "type": "object", "required": list(rows[0])}
        serializer = JSONSerializer(json.dumps(schema), client)
    return [serializer(row, CONTEXT) for row in rows]


def _avro(row, name="Row"):
    types = {key: _AVRO_TYPES.get(type(value)) or _avro(value, key) for key, value in row.items()}
    return avro_record(name, **types)


def _proto(row, name="Row"):
    fields, inner = "", ""
    for number, (key, value) in enumerate(row.items(), 1):
        kind = _PROTOBUF_TYPES.get(type(value))
        if kind is None:
            kind, inner = f'TYPE_MESSAGE type_name: ".{key}_"', inner + _proto(value, f"{key}_")
        fields += f'field {{name: "{key}" number: {number} label: LABEL_OPTIONAL type: {kind}}} '
    return f'message_type {{name: "{name}" {fields}}} {inner}'
