"""The thesis's tables beside ours, and the measurements that explain their differences."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from driftsieve.evaluation.thesis import published
from driftsieve.evaluation.thesis.methods import THESIS_PAIRS, Score
from driftsieve.evaluation.thesis.plan import Job, Rerun
from driftsieve.evaluation.thesis.streams import BINARY
from driftsieve.reports.study import Cell, Number, Section, Table

_DRAWS = 2000
_MEASURES = ("Rows to detection", "False alarms", "Missed")

Runs = Sequence[Rerun]


def rerun_sections(reruns: Mapping[Job, Rerun]) -> Iterator[Section]:
    by_stream: dict[str, list[Rerun]] = defaultdict(list)
    for job, rerun in reruns.items():
        by_stream[job.stream].append(rerun)
    yield Section(
        "The thesis's tables",
        [
            "Each stream drifts at row 5,000. A network is trained on the first 2,000 rows with "
            "the settings of Appendix C, and the detectors watch from row 1,900. A drift is "
            "missed if no alarm comes within 1,000 rows, and an alarm is false if it comes before "
            "the drift. Figures are means ± standard deviations over the seeds, rounded up as the "
            "thesis's are. The thesis gives only dashes for a pair that caught nothing.",
            "The thesis does not give its networks' random starts. Ours is the first that learns. "
            "'Other starts' holds 95% of the means that come from drawing a start for each seed.",
            *(_comparison(stream, runs) for stream, runs in by_stream.items()),
        ],
    )
    yield Section("Why they differ", list(_explanations(by_stream)))
    yield Section("Run times and time-outs", [_times(by_stream)])


def _up(value: float) -> int:
    return math.ceil(round(value, 9))


def _spread(values: Sequence[int]) -> str | None:
    return f"{_up(np.mean(values))} ± {_up(np.std(values))}" if values else None  # type: ignore[arg-type]


def _figures(scores: Sequence[Score]) -> list[Cell]:
    delays = [score.delay for score in scores if score.delay is not None]
    false_alarms = [score.false_alarms for score in scores]
    return [_spread(delays), _spread(false_alarms), len(scores) - len(delays)]


def _published(stream: str, pair: str) -> list[Cell]:
    if not (given := published.FIGURES[stream].get(pair)):
        return [None] * 3
    false_alarms = f"{given.false_alarms} ± {given.false_alarms_spread}"
    return [f"{given.delay} ± {given.delay_spread}", false_alarms, given.missed]


def _over_starts(runs: Runs, pair: str) -> list[tuple[int, int] | None]:
    """For each measure, the central 95% of its values under a random choice of starts."""
    rng = np.random.default_rng(0)
    scores = [np.array([start.scores[pair] for start in run.starts], float) for run in runs]
    delays, false_alarms = np.array([rng.choice(each, _DRAWS) for each in scores]).T
    missed = np.isnan(delays)
    some = ~missed.all(axis=1)

    def central(values: NDArray[np.float64]) -> tuple[int, int] | None:
        if not len(values):
            return None
        low, high = np.quantile(values, [0.025, 0.975], method="nearest")
        return _up(low), _up(high)

    means = np.nansum(delays[some], axis=1) / (~missed[some]).sum(axis=1)
    return [central(means), central(false_alarms.mean(axis=1)), central(missed.sum(axis=1))]


def _span(ends: tuple[int, int] | None) -> str | None:
    return " to ".join(map(str, dict.fromkeys(ends))) if ends else None


def _comparison(stream: str, runs: Runs) -> Table:
    rows = []
    for pair in THESIS_PAIRS:
        ours, theirs = _figures([r.starts[0].scores[pair] for r in runs]), _published(stream, pair)
        cells = [cell for both in zip(ours, theirs, strict=True) for cell in both]
        rows.append([pair, *cells[:2], _span(_over_starts(runs, pair)[0]), *cells[2:]])
    delay, false_alarms, missed = _MEASURES
    header = [
        *("Detector, input", delay, "Thesis", "Other starts"),
        *(false_alarms, "Thesis", missed, "Thesis"),
    ]
    return Table(stream, stream, header, rows)


def _explanations(by_stream: Mapping[str, Runs]) -> Iterator[str | Table]:
    outside: dict[tuple[str, str, int, str | None], list[str]] = defaultdict(list)
    compared = 0
    for stream, runs in by_stream.items():
        for pair, given in published.FIGURES[stream].items():
            figures = given.delay, given.false_alarms, given.missed
            for name, figure, ends in zip(
                _MEASURES, figures, _over_starts(runs, pair), strict=True
            ):
                compared += 1
                if not ends or not ends[0] <= figure <= ends[1]:
                    outside[pair, name, figure, _span(ends)].append(stream)
    yield (
        f"Of the thesis's {compared} figures, {compared - sum(map(len, outside.values()))} lie "
        "within what the network's random start explains. These do not."
    )
    header = ["Detector, input", "Measure", "Thesis", "Ours, over starts", "Streams"]
    listed: list[list[Cell]] = [[*found, ", ".join(streams)] for found, streams in outside.items()]
    yield Table("outside", "Figures beyond the starts", header, sorted(listed, key=str))
    yield (
        "ADWIN is slower in the thesis because River 0.21.1, of the thesis's time, skipped the "
        "last bucket of each size when it looked for a cut. driftsieve's ADWIN matches today's "
        "River, which tests them all. docs/thesis.md has the figures from that release."
    )
    yield (
        "The thesis describes a one-sided Mann-Whitney test, but its figures on features are those "
        "of a two-sided one that alarms on every row of an excursion. What remains between its "
        "figures and ours is of the size that moving the reference window by one row makes."
    )
    firsts = {
        name: runs for name, runs in by_stream.items() if name in ("SEA 8 to 9", "Hyperplane")
    }
    rows: list[list[Cell]] = []
    for stream, runs in firsts.items():
        rows.append([stream, "The thesis", *_published(stream, "Mann-Whitney, features")])
        rows += [[stream, n, *_figures([r.readings[n] for r in runs])] for n in runs[0].readings]
    yield Table("readings", "Mann-Whitney on features", ["Stream", "Reading", *_MEASURES], rows)
    yield (
        "DDM's best error rate is 0 whenever its first 30 rows are right, and then the next error "
        "is an alarm. So its false alarms follow the network's few errors, and on epsilon* it "
        "raises fewer since it cannot see an error whose epsilon* is 0. The thesis gives SGD no "
        "momentum. We use 0.9: without it, its slowest Hyperplane setting cannot reach the errors "
        "of Appendix E."
    )
    yield _networks(by_stream)


def _networks(by_stream: Mapping[str, Runs]) -> Table:
    def listed(counts: Sequence[int | None]) -> str | None:
        return ", ".join("n/a" if n is None else str(n) for n in counts) if any(counts) else None

    rows: list[list[Cell]] = []
    for context, runs in {BINARY[name].first_context: r for name, r in by_stream.items()}.items():
        starts = [start for run in runs for start in run.starts]
        stuck, errors = sum(r.stuck for r in runs), sum(s.errors_before_drift for s in starts)
        rows.append(
            [
                context,
                listed([run.starts[0].training_errors for run in runs]),
                listed(published.TRAINING_ERRORS[context][: len(runs)]),
                listed([run.errors_without_momentum for run in runs]),
                Number(stuck / (stuck + len(starts)), ".0%"),
                Number(sum(start.zeros_before_drift for start in starts) / max(errors, 1), ".0%"),
                max(start.largest_before_drift for start in starts),
            ]
        )
    header = [
        *("Rows", "Training errors, by seed", "Thesis", "Fewest without momentum", "Starts stuck"),
        *("Errors at 0 before the drift", "Largest epsilon* before it"),
    ]
    return Table("networks", "The networks", header, rows)


def _times(by_stream: Mapping[str, Runs]) -> Table:
    def three(least: float, most: float, mean: float) -> str:
        return f"{mean:.3g} ({least:.3g} to {most:.4g})"

    def milliseconds(seconds: Sequence[float]) -> str:
        return three(1000 * min(seconds), 1000 * max(seconds), 1000 * sum(seconds) / len(seconds))

    columns: dict[str, list[Cell]] = {}
    for family, their_seconds in published.EPSILON_SECONDS.items():
        runs = [run for name, each in by_stream.items() if family in name for run in each]
        starts = [start for run in runs for start in run.starts]
        columns[family] = [
            milliseconds([each for run in runs for each in run.seconds.prediction]),
            milliseconds([each for run in runs for each in run.seconds.alone]),
            milliseconds([run.seconds.in_batch for run in runs]),
            *(
                f"{sum(getattr(s, n) for s in starts):,}"
                for n in ("values", "time_outs", "discarded")
            ),
        ]
        prediction = three(*published.PREDICTION_MILLISECONDS[family])
        least, most, mean = (f"{1000 * seconds:,.0f}" for seconds in their_seconds)
        columns[f"{family}, thesis"] = [
            prediction,
            f"{mean} ({least} to {most})",
            None,
            None,
            "0",
            "0",
        ]
    names = [
        *("A prediction, ms", "An epsilon* alone, ms", "An epsilon* in a batch, ms"),
        *("Values, of all starts", "Time-outs", "Discarded"),
    ]
    caption = (
        "Mean wall time (least to most), on one thread of this machine. A time-out is a value that "
        "the verifier's budget left inexact"
    )
    return Table(
        "run times", caption, ["", *columns], list(zip(names, *columns.values(), strict=True))
    )
