"""Carries out a script's steps on recorded traffic, with nothing but that traffic's own values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.evaluation.drill.script import Name, Rule, Script, Step
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.streams.attacks import Attack, Attacked, inject, labels_by_a_plane
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.cells import NO_TEXT, Texts, read_classes, read_names
from driftsieve.streams.encoding import ClassEncoder, FeatureEncoder

_SHOWN_NAMES = 10


@dataclass(frozen=True)
class Campaign:
    """A partition's records as the monitor gets them, and the truth that only the scoring sees."""

    records: Batch
    truth: Batch
    """The same records with any drift, and without the attacks."""
    poisoned: NDArray[np.bool_]
    spans: Sequence[range]
    """The rows of each step that was begun."""
    is_added: bool = False
    """The poisoned rows came on top of the real ones, and have no truth."""


def aim(script: Script, traffic: Sequence[Batch], settings: MonitorSettings) -> Script:
    """The script with every class and source named, the same for all partitions."""
    classes = _tally(read_classes(batch.column(settings.label)) for batch in traffic)
    if len(classes) < 2:
        raise InputError(f"{settings.label!r} has only one class here, so no label can be wrong")
    features = {name for batch in traffic for name in batch.columns} - {*settings.non_features}
    rng, steps = np.random.default_rng([script.seed, 6]), []
    for step in script.steps:
        for name in step.alter or ():
            _require(name, sorted(features), "feature")
        if step.to_class is not None:
            step = replace(step, to_class=_require(_class(step.to_class), [*classes], "class"))
        if step.attack == "flip-class":
            others = [name for name in classes if name != step.to_class]
            victim = others[0] if step.from_class is None else _class(step.from_class)
            if _require(victim, [*classes], "class") == step.to_class:
                raise InputError(f"from_class and to_class are both {victim!r}")
            target = step.to_class or next(name for name in classes if name != victim)
            step = replace(step, from_class=victim, to_class=target)
        if step.attack == "flip-source":
            step = replace(step, from_source=_source(step.from_source, traffic, settings, rng))
        steps.append(step)
    return replace(script, steps=tuple(steps))


def stage(
    script: Script, traffic: Batch, start: int, settings: MonitorSettings, partition: int
) -> Campaign:
    """Carry out an aimed script from the row `start`. A drift stays for all later rows."""
    spans = [
        range(start + first, start + first + step.rows)
        for first, step in zip(script.starts, script.steps, strict=True)
    ]
    seeds = np.random.default_rng([script.seed, 7, partition]).integers(2**32, size=len(spans))
    plan = list(zip(script.steps, spans, seeds.tolist(), strict=True))
    truth = traffic
    for step, span, seed in plan:
        if step.attack == "drift":
            truth = strike(step, truth, range(span.start, len(truth)), settings, seed).batch
    records, poisoned = truth, np.zeros(len(truth), np.bool_)
    for step, span, seed in plan:
        if step.attack != "drift":
            records, hit = strike(step, records, span, settings, seed)
            if step.attack == "concept":  # It agrees with some of the real labels.
                hit &= np.not_equal(*numbered_labels(settings.label, records, truth))
            poisoned |= hit
    return Campaign(records, truth, poisoned, spans)


def strike(
    step: Step, records: Batch, rows: range, settings: MonitorSettings, seed: int, done: int = 0
) -> Attacked:
    """Attack these rows, which follow `done` earlier rows of the same step."""
    made_up = None
    if step.attack in ("concept", "drift"):
        attack = Attack("concept", rows.start, len(rows))
        if step.rule in ("plane", "one-label"):
            made_up = partial(_false_concept, step.rule, records, settings)
    else:
        first_rate, rate = None, step.rate or 1.0
        if step.attack == "ramp":
            first_rate, rate = (rate * count / step.rows for count in (done, done + len(rows)))
        attack = Attack(
            "features" if step.attack == "features" else "flip",
            rows.start,
            len(rows),
            rate,
            first_rate,
            of_class=_text(step.from_class),
            to_class=_text(step.to_class),
            of_source=(str(settings.source), str(step.from_source)) if step.from_source else None,
        )
    keep = {*records.columns} - {*step.alter} if step.alter else settings.non_features
    parts = list(
        inject(
            [records],
            [attack],
            label=settings.label,
            seed=seed,
            adversarial_rows=made_up,
            keep=keep,
        )
    )
    poisoned = np.concatenate([part.poisoned for part in parts])
    return Attacked(concat([part.batch for part in parts]), poisoned)


def numbered_labels(label: str, *batches: Batch) -> list[NDArray[np.int64]]:
    encoder = ClassEncoder()
    return [encoder.encode(read_classes(batch.column(label))) for batch in batches]


def features_of(records: Batch, settings: MonitorSettings) -> Batch:
    others = set(settings.non_features)
    return Batch({n: c for n, c in records.columns.items() if n not in others}, len(records))


def _false_concept(
    rule: Rule, records: Batch, settings: MonitorSettings, rng: Generator, start: int, count: int
) -> Batch:
    (labels,) = numbered_labels(settings.label, records)
    classes, examples = np.unique(labels, return_index=True)
    true = np.searchsorted(classes, labels[start : start + count])
    if len(classes) < 2:
        raise InputError(f"{settings.label!r} has only one class here, so no label can be wrong")
    if rule == "one-label":
        false = np.full(count, np.bincount(true, minlength=len(classes)).argmin())
    else:
        features = features_of(records.slice(start, start + count), settings)
        points = np.nan_to_num(FeatureEncoder().encode(features, 0))
        false = labels_by_a_plane(points, true, len(classes), rng)
    return Batch({settings.label: records.column(settings.label).take(examples[false])}, count)


def _source(
    given: Name | None, traffic: Sequence[Batch], settings: MonitorSettings, rng: Generator
) -> str:
    if settings.source is None:
        raise InputError("flip-source needs a monitor with a source field; name it with --source")
    sources = _tally(read_names(batch.column(settings.source)) for batch in traffic)
    if given is not None:
        return _require(_name(read_names(pa.array([given])), given), [*sources], "source")
    # Whoever sends most of the records is outside the threat model.
    minor = [name for name, count in sources.items() if 2 * count < sum(map(len, traffic))]
    if not minor:
        raise InputError(f"no source in {settings.source!r} sends a minority of the records")
    busy = [name for name in minor if 2 * sources[name] >= sources[minor[0]]]
    return sorted(busy)[rng.integers(len(busy))]


def _tally(columns: Iterable[Texts]) -> dict[str, int]:
    """How often each name occurs, the commonest first."""
    counts: Counter[str] = Counter()
    for codes, names in columns:
        for code, count in zip(*np.unique(codes, return_counts=True), strict=True):
            if code != NO_TEXT:
                counts[names[code]] += int(count)
    return dict(counts.most_common())


def _class(given: Name) -> str:
    return _name(read_classes(pa.array([given])), given)


def _name(read: Texts, given: Name) -> str:
    return str(given) if read.codes[0] == NO_TEXT else read.values[read.codes[0]]


def _text(name: Name | None) -> str | None:
    return None if name is None else str(name)


def _require(name: str, known: list[str], noun: str) -> str:
    if name not in known:
        shown = ", ".join(known[:_SHOWN_NAMES]) + ", ..." * (len(known) > _SHOWN_NAMES)
        raise InputError(f"no {noun} {name!r} in the records; they have {shown}")
    return name
