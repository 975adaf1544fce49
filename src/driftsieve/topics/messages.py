"""The messages that agents and verifier workers exchange: MessagePack with a format number."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.monitor.incidents import Sighting
from driftsieve.monitor.output import ModelVersion, Reading, UserErrors
from driftsieve.networks.chain import Chain
from driftsieve.networks.ranges import Ranges

if TYPE_CHECKING:
    from driftsieve.monitor.user_network import UserNetwork

MESSAGE_FORMAT = 1
_USER_FORMAT = 2
"""Of the messages about a user's network, so that an older worker asks to be upgraded."""

Position = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class Message(msgspec.Struct, kw_only=True):
    format: int = MESSAGE_FORMAT

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Matrix(msgspec.Struct):
    """Little-endian 32-bit floats, row by row."""

    TYPE: ClassVar[str] = "<f4"

    shape: tuple[int, ...]
    data: bytes

    def __post_init__(self) -> None:
        self.array()

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        return cls(array.shape, array.astype(cls.TYPE).tobytes())

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.TYPE).reshape(self.shape)


class Doubles(Matrix):
    """Likewise with 64 bits, for values in the user's own units."""

    TYPE = "<f8"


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


class NetworkMessage(Message, kw_only=True):
    """On `networks`, in parts: one version of the user's network."""

    format: int = _USER_FORMAT
    layers: Annotated[list[tuple[Doubles, Doubles]], msgspec.Meta(min_length=1)]
    ranges: list[tuple[str, float, float]]
    classes: tuple[str, ...]

    def __post_init__(self) -> None:
        width = len(self.ranges)
        for weights, bias in self.layers:
            if len(bias.shape) != 1 or weights.shape != (*bias.shape, width):
                raise ValueError("the layers do not fit each other")
            (width,) = bias.shape

    @classmethod
    def of(cls, network: "UserNetwork") -> Self:
        layers = [(Doubles.of(weights), Doubles.of(bias)) for weights, bias in network.chain.layers]
        ranges = network.ranges
        ends = zip(ranges.names, ranges.low.tolist(), ranges.high.tolist(), strict=True)
        return cls(layers=layers, ranges=list(ends), classes=network.classes)

    def network(self) -> "UserNetwork":
        from driftsieve.monitor.user_network import UserNetwork  # It loads pandas.

        layers = tuple((weights.array(), bias.array()) for weights, bias in self.layers)
        ranges = Ranges.of({name: ends for name, *ends in self.ranges})
        return UserNetwork(Chain(layers), ranges, self.classes)


class _Rows(Message, kw_only=True):
    positions: list[Position]
    offsets: list[int]
    """Of the rows in the watched topic."""
    points: Matrix
    times: tuple[int, int] | None = None
    """The Kafka timestamps of the first and the last of them there."""

    def __post_init__(self) -> None:
        if not (len(self.positions),) == (len(self.offsets),) == self.points.shape[:-1]:
            raise ValueError("positions, offsets and points differ in length")


class MisclassifiedMessage(_Rows):
    """On `misclassified`: rows, and where in the same partition of `models` their network is."""

    version: int
    model_offset: Position


class UserErrorsMessage(_Rows, kw_only=True):
    """On `misclassified`: errors of one version of the user's model, with their raw values."""

    format: int = _USER_FORMAT
    version: str
    predictions: tuple[str, ...]
    fields: tuple[str, ...]
    points: Doubles

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points.shape != (len(self.predictions), len(self.fields)):
            raise ValueError("predictions and fields do not fit the points")

    def errors(self) -> UserErrors:
        positions, values = np.array(self.positions, np.int64), self.points.array()
        return UserErrors(self.version, positions, self.predictions, self.fields, values)


RowsMessage = MisclassifiedMessage | UserErrorsMessage


class EpsilonMessage(Message):
    """On `epsilon`: a value for each row of one `RowsMessage`, NaN where none is known."""

    version: int
    """Of the built-in network, or else 0."""
    positions: list[Position]
    offsets: list[int]
    epsilon: list[float]
    network: str = ""
    """The digest of the user's network, if the values are of one."""

    def __post_init__(self) -> None:
        if not len(self.positions) == len(self.offsets) == len(self.epsilon):
            raise ValueError("positions, offsets and values differ in length")


class TimelineMessage(Message):
    """On `timeline`: the signals of consecutive blocks."""

    readings: list[Reading]


class SightingMessage(Message):
    """On partition 0 of `verdicts`: a verdict or an end, for the incident desk."""

    sighting: Sighting


class ResetMessage(Message, kw_only=True):
    """On partition 0 of `verdicts`: a partition has forgotten all from before this era."""

    partition: int
    era: int


Expected = TypeVar("Expected", bound=Message)


def decode(value: bytes | None, kind: type[Expected]) -> Expected:
    expected = _USER_FORMAT if kind in (NetworkMessage, UserErrorsMessage) else MESSAGE_FORMAT
    if (found := _parse(value, Message, kind).format) != expected:
        raise InputError(f"expected message format {expected}, got {found}; upgrade driftsieve")
    return _parse(value, kind, kind)


def decode_rows(value: bytes | None) -> RowsMessage:
    if _parse(value, Message, MisclassifiedMessage).format == MESSAGE_FORMAT:
        return decode(value, MisclassifiedMessage)
    return decode(value, UserErrorsMessage)


def _parse(value: bytes | None, part: type[Expected], whole: type[Message]) -> Expected:
    try:
        return msgspec.msgpack.decode(value or b"", type=part)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"expected a {whole.__name__}: {error}") from error
