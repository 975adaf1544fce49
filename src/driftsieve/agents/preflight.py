"""Checks that are made before an agent joins its group, so that mistakes fail at once."""

from driftsieve.agents.decoding import decoder_for
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.streams.paths import Choice
from driftsieve.topics.formats import WRONG_SETTINGS
from driftsieve.topics.reader import Reader, Record

_SAMPLED_RECORDS = 200
_LEAST_MISFITS = 10
"""Fewer records than this may be strays."""
_SHOWN_FIELDS = 12


def check_fields(watch: Watch, reader: Reader, partitions: int, is_running: bool = False) -> bool:
    """Refuse a format or a field that fits neither the oldest nor the newest records anywhere.

    Returns False if there is no record to go by yet, or for a running agent only a few.
    """
    wanted = {watch.label, watch.prediction, watch.model_version, watch.source, *watch.features}
    missing = {name for name in wanted if name is not None}
    decoder = decoder_for(watch, reader.patience)
    seen: dict[str, None] = {}
    unreadable: dict[tuple[int, int], str] = {}
    readable: dict[tuple[int, int], Record] = {}
    for partition in range(partitions):
        retained = reader.extent(watch.topic, partition)
        for offsets in (retained[:_SAMPLED_RECORDS], retained[-_SAMPLED_RECORDS:]):
            for decoded in decoder.decode(reader.read(watch.topic, partition, offsets)):
                readable |= {(partition, each.offset): each for each in decoded.records}
                seen |= dict.fromkeys(decoded.batch.columns)
                for record, reason, _ in decoded.dead_letters:
                    if reason.endswith(WRONG_SETTINGS):
                        unreadable[partition, record.offset] = reason
            missing -= seen.keys() | {each for each in watch.features if _has_below(each, seen)}
            if not missing:
                return True
    if len(readable) >= (_LEAST_MISFITS if is_running else 1):
        if watch.features:  # Then the fields that were not chosen are the ones to show.
            seen, example = {}, next(iter(readable.values()))
            for decoded in decoder_for(watch, reader.patience, choice=Choice()).decode([example]):
                seen |= dict.fromkeys(decoded.batch.columns)
        shown = ", ".join(list(seen)[:_SHOWN_FIELDS]) + ", ..." * (len(seen) > _SHOWN_FIELDS)
        raise InputError(
            f"no field {min(missing)!r} in the records of {watch.topic}; they have {shown}"
        )
    if not readable and len(unreadable) >= _LEAST_MISFITS:
        reason = next(iter(unreadable.values()))
        raise InputError(f"no record of {watch.topic} can be read as {watch.format}: {reason}")
    return False


def _has_below(path: str, names: dict[str, None]) -> bool:
    return any(name.startswith(f"{path}.") for name in names)
