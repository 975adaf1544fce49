"""Decodes a record in JSON, and tells if it looks like one in another format."""

from driftsieve.errors import InputError
from driftsieve.streams.json_objects import NO_OBJECT, parse_object
from driftsieve.streams.paths import Fields
from driftsieve.topics.formats import WRONG_SETTINGS

_SIGNATURES = {b"\x00\x00": "a Schema Registry's", b"\xff\xff\xff\xff": "Arrow"}


def parse_json(value: bytes) -> Fields:
    try:
        return parse_object(value)
    except InputError:
        for start, name in _SIGNATURES.items():
            if value.startswith(start):
                raise InputError(f"{NO_OBJECT}, and begins like {name}; {WRONG_SETTINGS}") from None
        raise
