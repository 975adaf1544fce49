"""One job: attack a stream, run the methods on it, and score them against the truth."""

import zlib
from typing import NamedTuple

import msgspec
import numpy as np

from driftsieve.evaluation.paper.classifiers import classifier_maker
from driftsieve.evaluation.paper.methods import methods_for
from driftsieve.evaluation.paper.plan import ALL_LABELS, Job, Plan
from driftsieve.evaluation.paper.protocol import Arena, Run
from driftsieve.evaluation.paper.streams import Shown, Source, Stream, Truth, expose, load
from driftsieve.evaluation.paper.tuning import Parameters
from driftsieve.evaluation.scoring import catches

STRETCHES = 20


class Score(msgspec.Struct):
    """Of one method. The names of these fields, and of `Outcome`'s, are a stored format."""

    accuracy: float
    """Against the true labels, on the rows of the real stream."""
    seen_accuracy: float
    """Against the labels as the attacker left them, on all rows."""
    stretches: list[float]
    """`accuracy` in each of `STRETCHES` equal parts of the stream."""
    alarms: int
    delays: list[int]
    """Of the drifts that were caught, in labelled rows."""
    parameters: dict[str, int | float]


class Outcome(msgspec.Struct):
    rows: int
    labelled_rows: int
    features: int
    classes: int
    drifts: int
    """0 where they are unknown."""
    scores: dict[str, Score]
    remarks: tuple[str, ...] = ()


class _Loaded(NamedTuple):
    request: tuple[Source, int | None, int]
    stream: Stream


_latest: list[_Loaded] = []


def run_job(job: Job, plan: Plan) -> Outcome:
    source = next(source for source in plan.sources if source.name == job.stream)
    stream = _stream((source, plan.rows, plan.seed))
    shown, truth = expose(
        stream,
        flips=job.level / 100 if job.attack == "instance" else 0,
        concepts=job.level if job.attack == "concept" else 0,
        budget=job.budget / ALL_LABELS,
        seed=[plan.seed, zlib.crc32(job.stream.encode(errors="replace")), job.budget, job.draw],
    )
    arena = Arena(shown, classifier_maker(shown, plan.classifier))
    scores = {
        name: score_run(*method(arena), shown, truth)
        for name, method in methods_for(job, plan).items()
    }
    labelled, features = shown.points.shape
    return Outcome(
        len(stream.labels),
        labelled,
        features,
        stream.classes,
        len(truth.drifts),
        scores,
        tuple(stream.remarks),
    )


def _stream(request: tuple[Source, int | None, int]) -> Stream:
    """Jobs come stream by stream, so a worker keeps the latest."""
    if not _latest or _latest[0].request != request:
        _latest.clear()
        _latest.append(_Loaded(request, load(*request)))
    return _latest[0].stream


def score_run(run: Run, parameters: Parameters, shown: Shown, truth: Truth) -> Score:
    right = (run.guesses == truth.labels)[truth.genuine]
    caught = catches(run.alarms, truth.drifts, truth.drift_width)
    return Score(
        accuracy=float(right.mean()),
        seen_accuracy=float(np.mean(run.guesses == shown.labels)),
        stretches=[
            round(float(part.mean()), 5) for part in np.array_split(right, STRETCHES) if len(part)
        ],
        alarms=len(run.alarms),
        delays=[alarm - start + 1 for start, alarm in caught],
        parameters=parameters,
    )
