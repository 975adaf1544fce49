"""The stored form of state: a header, then MessagePack with arrays in NumPy's own format.

The field names of the state's dataclasses are part of this format. Renaming, removing or
reinterpreting one needs a new `SNAPSHOT_FORMAT` and a migration from the old one. Format 3 only
added fields with defaults, so format 2 needs none.
"""

import io
import struct
import zlib
from tokenize import TokenError
from typing import Any, TypeVar

import msgspec
import numpy as np

from driftsieve import detectors
from driftsieve.detectors.state import clean_copy
from driftsieve.errors import InputError
from driftsieve.monitor.migrations import from_format_1

SNAPSHOT_FORMAT = 3

State = TypeVar("State")

_MAGIC = b"DSIEVE"
_HEADER = struct.Struct(">6sHI")
_ARRAY = 1
_MALFORMED = (ValueError, LookupError, AttributeError, TypeError, OverflowError, RecursionError)


def encode_snapshot(state: object) -> bytes:
    body = msgspec.msgpack.encode(state, enc_hook=_encode_part)
    return _HEADER.pack(_MAGIC, SNAPSHOT_FORMAT, zlib.crc32(body)) + body


def decode_snapshot(snapshot: bytes, kind: type[State]) -> State:
    if len(snapshot) < _HEADER.size or not snapshot.startswith(_MAGIC):
        raise InputError("this is not a driftsieve snapshot")
    _, version, checksum = _HEADER.unpack_from(snapshot)
    body = snapshot[_HEADER.size :]
    if not 1 <= version <= SNAPSHOT_FORMAT:
        raise InputError(
            f"the snapshot has format {version} and this release reads up to {SNAPSHOT_FORMAT}; "
            "upgrade driftsieve"
        )
    if zlib.crc32(body) != checksum:
        raise InputError("the snapshot is damaged: its checksum does not match")
    try:
        if version == 1:
            body = msgspec.msgpack.encode(from_format_1(msgspec.msgpack.decode(body)))
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_decode_part, ext_hook=_read_array)
    except (msgspec.DecodeError, *_MALFORMED) as error:
        raise InputError(f"the snapshot does not hold the expected state: {error}") from error


def _encode_part(part: Any) -> Any:
    if isinstance(part, np.ndarray):
        buffer = io.BytesIO()
        array = np.ascontiguousarray(part)
        np.save(buffer, clean_copy(array) if array.dtype.names else array, allow_pickle=False)
        return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())
    return {"detector": type(part).__name__, "state": part.snapshot()}


def _decode_part(kind: type, part: Any) -> Any:
    if isinstance(part, np.ndarray):
        return part
    if part["detector"] not in detectors.__all__:
        raise ValueError(f"no detector {part['detector']!r}")
    return getattr(detectors, part["detector"]).restore(part["state"])


def _read_array(code: int, data: memoryview) -> Any:
    """`np.load` would first allocate whatever size the header claims."""
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    try:
        shape, is_transposed, kind = np.lib.format.read_array_header_1_0(file)
    except (SyntaxError, TokenError) as error:
        raise ValueError("an array's header is malformed") from error
    values = np.frombuffer(data, kind, offset=file.tell())
    return values.reshape(shape, order="F" if is_transposed else "C").copy()
