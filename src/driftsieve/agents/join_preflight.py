"""The checks of `preflight`, for a monitor whose fields are on two topics."""

from msgspec.structs import replace

from driftsieve.agents.preflight import check_fields
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.topics.reader import Reader


def records_part(watch: Watch) -> Watch:
    """A plain monitor that needs the fields which the records must have. The id is its label."""
    if watch.labels is None:
        return watch
    features = tuple(name for name in watch.features if name not in watch.labels.fields)
    return replace(watch, labels=None, label=watch.id, id=None, source=None, features=features)


def check_labels(watch: Watch, reader: Reader, partitions: int, label_partitions: int) -> None:
    labels = watch.labels
    assert labels is not None
    if labels.co_partitioned and label_partitions != partitions:
        raise InputError(
            f"{watch.topic} has {partitions} partitions and {labels.topic} has "
            f"{label_partitions}, so they are not co_partitioned"
        )
    needs = Watch(
        topic=labels.topic,
        name=watch.topics.monitor,
        format=labels.format or watch.format,
        registry=watch.registry,
        label=watch.label,
        source=labels.id or watch.id,
        features=labels.fields,
    )
    check_fields(needs, reader, label_partitions)
