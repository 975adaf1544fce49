"""Seeded ways to spoil bytes, and to spoil what they encode while the encoding stays valid."""

import io
import struct
import zlib

import msgspec
import numpy as np

TOKENS = [*(bytes([code]) for code in b"\n\r\"',;\t {}[]%\\?.\0\xff-e9"), b"\xef\xbb\xbf", b"1,5"]
TOKENS += [b"sep=;\n", b"@data\n", b"@end", b"NaN", b"\\ud800", b"\x1f\x8b", b"\xff\xff\xff\x7f"]
NUMBERS = [0, 1, -1, 2, 99, 1025, 10**6, 2**31, 2**62, -(2**62)]
FLOATS = [0.0, -1.0, 1e-300, 1e300, float("nan"), float("inf")]
SNAPSHOT_HEADER = struct.Struct(">6sHI")


def spoil_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice([0, 1, 1, 4, 40])
        other = rng.randrange(len(data) + 1)
        match rng.randrange(7):
            case 0:
                del data[start : rng.choice([stop, stop, len(data)])]
            case 1:
                data[start:stop] = data[other : other + rng.choice([1, 8, 80])]
            case 2:
                data[start:stop] = rng.choice(TOKENS) * rng.choice([2, 50, 3000])
            case 3 | 4:
                data[start : start + 1] = rng.randbytes(1)
            case _:
                data[start:stop] = rng.choice(TOKENS)
    return bytes(data)


def spoil_packed(data, rng):
    """MessagePack that still decodes, with one value changed."""
    return msgspec.msgpack.encode(spoil_tree(msgspec.msgpack.decode(data), rng))


def spoil_snapshot(data, rng):
    """With a checksum that matches."""
    magic, version, _ = SNAPSHOT_HEADER.unpack_from(data)
    spoil = spoil_bytes if rng.random() < 0.15 else spoil_packed
    body = spoil(data[SNAPSHOT_HEADER.size :], rng)
    return SNAPSHOT_HEADER.pack(magic, version, zlib.crc32(body)) + body


def spoil_tree(tree, rng):
    """Each kind of place is as likely as any other, however many of it there are."""
    root, places = [tree], {}

    def gather(parent, kind):
        for key in parent if isinstance(parent, dict) else range(len(parent)):
            its_kind = (*kind, key if isinstance(key, str) else 0)
            places.setdefault(its_kind, []).append((parent, key))
            if isinstance(parent[key], dict | list):
                gather(parent[key], its_kind)

    gather(root, ())
    choices = list(places.values())
    weights = [4 if isinstance(p[k], msgspec.msgpack.Ext) else 1 for (p, k), *_ in choices]
    parent, key = rng.choice(rng.choices(choices, weights)[0])
    if isinstance(parent, dict) and rng.random() < 0.1:
        del parent[key]
    else:
        parent[key] = _other(parent[key], rng)
    return root[0]


def _other(value, rng):
    if rng.random() < 0.1:
        return rng.choice([None, True, -1, 0.5, "x", b"x", [], {}, [[0]]])
    match value:
        case bool():
            return not value
        case int():
            return rng.choice([*NUMBERS, value + 1, value - 1, value + 100])
        case float():
            return rng.choice(FLOATS)
        case bytes():
            return (spoil_snapshot if value.startswith(b"DSIEVE") else spoil_bytes)(value, rng)
        case str():
            return rng.choice(["", value * 2, "ADWIN", "RRBMDD", "\x1b"])
        case list():
            return rng.choice([[], value[1:], value[:-1], value * 2, value[::-1]])
        case msgspec.msgpack.Ext():
            return msgspec.msgpack.Ext(value.code, _other_array(bytes(value.data), rng))
    return {}


def _other_array(data, rng):
    if rng.random() < 0.1:
        claim = rng.choice([b"'shape': (99999999999,", b"'shape': (-1,", b"'shape': ((("])
        return rng.choice([data.replace(b"'shape': (", claim, 1), spoil_bytes(data[:128], rng)])
    array, file = np.load(io.BytesIO(data)), io.BytesIO()
    if array.size and rng.random() < 0.5:
        part = array[rng.choice(array.dtype.names)] if array.dtype.names else array
        value = rng.choice(FLOATS if part.dtype.kind == "f" else NUMBERS)
        with np.errstate(all="ignore"):
            part.flat[rng.randrange(part.size)] = np.array(value).astype(part.dtype)
    else:
        changes = [array[:0], array[1:], array[..., 1:], array.ravel(), array[None], array.T]
        changes += [np.repeat(array, 2, axis) for axis in (0, -1)]
        array = rng.choice([*changes, np.zeros(array.shape, rng.choice("?bfdqU"))])
    np.save(file, array)
    return file.getvalue()
