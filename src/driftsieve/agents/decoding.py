"""The decoder that a monitor's settings describe."""

from functools import lru_cache
from typing import TYPE_CHECKING

from driftsieve.agents.settings import Watch
from driftsieve.streams.paths import Choice
from driftsieve.topics.formats import SCHEMA_TYPES, Format, Registry
from driftsieve.topics.patience import Patience
from driftsieve.topics.records import Decoder

if TYPE_CHECKING:
    from driftsieve.topics.registry import Schemas


def decoder_for(
    watch: Watch, patience: Patience, kind: Format | None = None, choice: Choice | None = None
) -> Decoder:
    """`kind` and `choice` are for another topic than the one watched."""
    kind = kind or watch.format
    return Decoder(kind, choice or choice_of(watch), schemas_for(watch, patience, kind))


def schemas_for(watch: Watch, patience: Patience, kind: Format | None = None) -> "Schemas | None":
    needs_them = (kind or watch.format) in SCHEMA_TYPES
    return _schemas(watch.registry, patience) if watch.registry and needs_them else None


def choice_of(watch: Watch, also: tuple[str, ...] = ()) -> Choice:
    return Choice(watch.named + also, watch.features, watch.ignore)


@lru_cache(maxsize=64)
def _schemas(registry: Registry, patience: Patience) -> "Schemas":
    """All partitions of a monitor share one client, which is slow to import and to make."""
    from driftsieve.topics.registry import Schemas

    return Schemas(registry, patience)
