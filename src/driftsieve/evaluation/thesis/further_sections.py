"""Past the thesis: label noise, thresholds from a warm-up, and more than two classes."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from driftsieve.evaluation.thesis.methods import FIRST_WATCHED, RULES
from driftsieve.evaluation.thesis.plan import LONG_DELAY, NOISE_LEVELS, STEADY_ROWS, Further, Job
from driftsieve.evaluation.thesis.streams import DELAY_ALLOWED, DRIFT_ROW
from driftsieve.reports.study import Cell, Number, Section, Table

Found = Mapping[Job, Further]

_HEADER = [
    "Detector, input",
    f"Caught within {DELAY_ALLOWED:,} rows",
    f"Within {LONG_DELAY:,}",
    "Median rows, of those caught",
    "False alarms per 100,000 rows",
]


def noise_sections(found: Found) -> Iterator[Section]:
    yield Section(
        "Label noise",
        [
            "The thesis's streams, with a share of the labels flipped from the first row on, in "
            "the training rows too. Crowding is driftsieve's detector for this. It is shown on "
            "the thesis's form of the stream, with a 0 for each correct row; on the errors alone; "
            "and on the first 10 errors of each 100 rows, as a live monitor samples them by "
            "default. Mann-Whitney is one-sided here, and starts afresh after an alarm.",
            f"False alarms are counted on streams of {STEADY_ROWS:,} watched rows that never "
            "drift. Read a share caught beside them: a detector that always fires catches "
            f"everything, and so does a clock. {_time_outs(found)}",
            *(_methods("noise", found, noise) for noise in NOISE_LEVELS),
            _by_stream("noise by stream", found),
        ],
    )
    rows: list[list[Cell]] = []
    for stream, noise in dict.fromkeys(
        (j.stream, j.noise) for j, r in found.items() if r.steady_alarms
    ):
        runs = _pick(found, noise, stream)
        learned = [[t for run in runs if (t := run.thresholds[rule]) is not None] for rule in RULES]
        medians = [median(each) if each else None for each in learned]
        rows.append([stream.partition(" to ")[0], Number(noise, ".0%"), *medians])
    yield Section(
        "Thresholds from a warm-up",
        [
            "The thesis proposes three rules, and then uses a fixed 0.015. Here each rule learns "
            "from the errors on training rows 100 to 1,999, or from the first two errors if those "
            "are fewer. Their alarms are in the tables above.",
            Table("thresholds", "The median threshold", ["Rows", "Noise", *RULES.values()], rows),
        ],
    )


def classes_section(found: Found) -> Section:
    return Section(
        "More than two classes",
        [
            "SEA cut into four bands, of which one border moves; ten clusters in five classes, "
            "which move 40% of the way to new centres; and LED, where one segment changes its "
            f"lamp. False alarms are counted before the drift. {_time_outs(found)}",
            *(_methods("classes", found, noise) for noise in NOISE_LEVELS),
            _by_stream("classes by stream", found),
        ],
    )


def _pick(found: Found, noise: float, stream: str | None = None) -> list[Further]:
    return [r for job, r in found.items() if job.noise == noise and stream in (None, job.stream)]


def _time_outs(found: Found) -> str:
    values, inexact = (sum(getattr(r, n) for r in found.values()) for n in ("values", "time_outs"))
    return f"Of {values:,} epsilon* values on the drifting streams, {inexact:,} were inexact."


def _caught(runs: Sequence[Further], method: str, within: int) -> Number:
    delays = [run.scores[method].delay for run in runs]
    return Number(sum(delay is not None and delay < within for delay in delays) / len(runs), ".0%")


def _methods(name: str, found: Found, noise: float) -> Table:
    runs = _pick(found, noise)
    steady = [run.steady_alarms for run in runs if run.steady_alarms]
    rows: list[list[Cell]] = []
    for method in sorted(
        runs[0].scores, key=lambda m: (m.startswith("Every"), m.partition(",")[0])
    ):
        delays = [delay for run in runs if (delay := run.scores[method].delay) is not None]
        if steady:
            rate = sum(alarms[method] for alarms in steady) / (len(steady) * STEADY_ROWS)
        else:
            watched = len(runs) * (DRIFT_ROW - FIRST_WATCHED)
            rate = sum(run.scores[method].false_alarms for run in runs) / watched
        shares = [_caught(runs, method, within) for within in (DELAY_ALLOWED, LONG_DELAY)]
        typical = Number(median(delays), ",.0f") if delays else None
        rows.append([method, *shares, typical, Number(100_000 * rate, ",.1f")])
    return Table(f"{name} {noise:.0%}", f"{noise:.0%} noise, {len(runs)} drifts", _HEADER, rows)


def _by_stream(name: str, found: Found) -> Table:
    shown = ["ADWIN, error", "Crowding, epsilon*", "Crowding, errors' epsilon* alone"]
    rows: list[list[Cell]] = []
    for stream, noise in dict.fromkeys((job.stream, job.noise) for job in found):
        runs = _pick(found, noise, stream)
        rates = zip(*(run.error_rates for run in runs), strict=True)
        errors = [Number(median(each), ".1%") for each in rates]
        shares = [_caught(runs, method, LONG_DELAY) for method in shown]
        rows.append([stream, Number(noise, ".0%"), *errors, *shares])
    header = ["Stream", "Noise", "Error rate before", "After", *shown]
    return Table(name, f"Caught within {LONG_DELAY:,} rows, by stream", header, rows)
