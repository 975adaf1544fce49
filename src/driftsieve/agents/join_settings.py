"""The settings of a monitor whose labels come later, on a topic of their own."""

from typing import Annotated

import msgspec

from driftsieve.errors import InputError
from driftsieve.topics.formats import Format
from driftsieve.topics.names import check_name

_YEAR_SECONDS = 366 * 86_400


class LateLabels(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    topic: str
    id: str | None = None
    """The id field of a label, if it is not named like that of a record."""
    format: Format | None = None
    """By default that of the records."""
    fields: tuple[str, ...] = ()
    """What else to take from a label, besides the label and the source."""
    wait_seconds: Annotated[float, msgspec.Meta(ge=0.1, le=_YEAR_SECONDS)] = 3 * 86_400.0
    order_seconds: Annotated[float, msgspec.Meta(ge=0, le=_YEAR_SECONDS)] = 10.0
    """How long a labelled record waits for the labels of those before it."""
    max_records: Annotated[int, msgspec.Meta(ge=32, le=100_000_000)] = 1_000_000
    max_megabytes: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 256
    """Of the latest records that are remembered, and as many for the labels."""
    co_partitioned: bool = False
    """A promise that each label is in the partition that has the number of its record's."""

    def __post_init__(self) -> None:
        check_name(self.topic)

    def check_beside(self, topic: str, id: str | None, label: str) -> None:
        if id is None:
            raise InputError("late labels are joined by the records' id field; name it with `id`")
        if self.topic == topic:
            raise InputError(f"late labels need another topic than that of the records, {topic!r}")
        if self.id == label:
            raise InputError(f"the field {label!r} cannot be both the label and its id")
