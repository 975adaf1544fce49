"""The messages that agents and verifier workers exchange: MessagePack with a format number."""

from typing import Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.monitor.incidents import Sighting
from driftsieve.monitor.output import ModelVersion, Reading

MESSAGE_FORMAT = 1


class Message(msgspec.Struct, kw_only=True):
    format: int = MESSAGE_FORMAT

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Matrix(msgspec.Struct):
    """Little-endian 32-bit floats, row by row."""

    shape: tuple[int, ...]
    data: bytes

    def __post_init__(self) -> None:
        self.array()

    @classmethod
    def of(cls, array: NDArray[np.float32]) -> Self:
        return cls(array.shape, array.astype("<f4").tobytes())

    def array(self) -> NDArray[np.float32]:
        return np.frombuffer(self.data, "<f4").reshape(self.shape)


class ModelMessage(Message):
    """On `models`: one version of a partition's built-in network."""

    version: int
    layers: list[tuple[Matrix, Matrix]]

    @classmethod
    def of(cls, model: ModelVersion) -> Self:
        layers = [(Matrix.of(weights), Matrix.of(bias)) for weights, bias in model.layers]
        return cls(version=model.version, layers=layers)

    def model(self) -> ModelVersion:
        layers = tuple((weights.array(), bias.array()) for weights, bias in self.layers)
        return ModelVersion(self.version, layers)


class MisclassifiedMessage(Message):
    """On `misclassified`: rows, and where in the same partition of `models` their network is."""

    version: int
    model_offset: int
    positions: list[int]
    offsets: list[int]
    """Of the rows in the watched topic."""
    points: Matrix

    def __post_init__(self) -> None:
        if not (len(self.positions),) == (len(self.offsets),) == self.points.shape[:1]:
            raise ValueError("positions, offsets and points differ in length")


class EpsilonMessage(Message):
    """On `epsilon`: a value for each row of one `MisclassifiedMessage`, NaN where none is known."""

    version: int
    positions: list[int]
    offsets: list[int]
    epsilon: list[float]

    def __post_init__(self) -> None:
        if not len(self.positions) == len(self.offsets) == len(self.epsilon):
            raise ValueError("positions, offsets and values differ in length")


class TimelineMessage(Message):
    """On `timeline`: the signals of consecutive blocks."""

    readings: list[Reading]


class SightingMessage(Message):
    """On partition 0 of `verdicts`: a verdict or an end, for the incident desk."""

    sighting: Sighting


Expected = TypeVar("Expected", bound=Message)


def decode(value: bytes | None, kind: type[Expected]) -> Expected:
    try:
        found = msgspec.msgpack.decode(value or b"", type=Message).format
        if found == MESSAGE_FORMAT:
            return msgspec.msgpack.decode(value or b"", type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"expected a {kind.__name__}: {error}") from error
    raise InputError(f"expected message format {MESSAGE_FORMAT}, got {found}; upgrade driftsieve")
