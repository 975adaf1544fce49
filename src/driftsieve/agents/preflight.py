"""Checks that are made before an agent joins its group, so that mistakes fail at once."""

from contextlib import suppress

from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.topics.reader import Reader
from driftsieve.topics.records import fields_of

_SAMPLED_RECORDS = 200
_SHOWN_FIELDS = 12


def check_fields(watch: Watch, reader: Reader, partitions: int) -> bool:
    """Refuse a field that neither the oldest nor the newest records of any partition have.

    Returns False if there is no record to go by yet.
    """
    wanted = {watch.label, watch.prediction, watch.model_version, watch.source} - {None}
    seen: dict[str, object] = {}
    for partition in range(partitions):
        retained = reader.extent(watch.topic, partition)
        for offsets in (retained[:_SAMPLED_RECORDS], retained[-_SAMPLED_RECORDS:]):
            for record in reader.read(watch.topic, partition, offsets):
                with suppress(InputError):
                    seen |= fields_of(record)
            if wanted <= seen.keys():
                return True
    if seen:
        missing = min(str(name) for name in wanted - seen.keys())
        shown = ", ".join(list(seen)[:_SHOWN_FIELDS]) + (
            ", ..." if len(seen) > _SHOWN_FIELDS else ""
        )
        raise InputError(f"no field {missing!r} in the records of {watch.topic}; they have {shown}")
    return False
