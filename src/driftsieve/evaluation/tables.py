"""The results of the experiments, as Markdown tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from driftsieve.evaluation.methods import DRIFTSIEVE
from driftsieve.evaluation.real_streams import DATA_SETS, UNTOUCHED
from driftsieve.evaluation.scoring import Score
from driftsieve.evaluation.suite import HARD_STREAMS, Trial
from driftsieve.reports.study import pipe_table

_NOTHING = "-"


class Result(NamedTuple):
    trial: Trial
    method: str
    score: Score


class Column(NamedTuple):
    title: str
    cell: Callable[[Score], str]


def _share(title: str, part: str, whole: str, *, counts: bool = True) -> Column:
    def cell(score: Score) -> str:
        some, total = score.sums[part], score.sums[whole]
        return f"{some / total:.1%}" + f" of {total:,}" * counts if total else _NOTHING

    return Column(title, cell)


def _count(title: str, name: str) -> Column:
    return Column(title, lambda score: f"{score.sums[name]:,}")


def _per_million(title: str, name: str) -> Column:
    return Column(title, lambda score: f"{1e6 * score.sums[name] / score.sums['rows']:.2f}")


def _mean(title: str, name: str) -> Column:
    return _share(title, name, "runs", counts=False)


def _delays(score: Score) -> str:
    if not score.verdict_delays:
        return _NOTHING
    return f"{median(score.warning_delays):,.0f}; {median(score.verdict_delays):,.0f}"


_CAUGHT = _share("Drifts caught", "caught", "drifts")
_NAMED = _share("Attacks named", "named", "attacks")
_FALSE_DRIFTS = _per_million("False `drift` per million", "false_drifts")
_FALSE_POISONINGS = _per_million("False `poisoning` per million", "false_poisonings")
_VERDICTS = (
    _CAUGHT,
    Column("Median rows to warning; verdict", _delays),
    _NAMED,
    _FALSE_DRIFTS,
    _FALSE_POISONINGS,
)
_ROUTES = (
    _share("Wrong rows held", "wrong_held", "wrong", counts=False),
    _share("Honest rows held", "honest_held", "honest", counts=False),
)
_LEARNERS = (
    _mean("Learner's error: unattacked", "error_unattacked"),
    _mean("on `clean`", "error_sieved"),
    _mean("on everything", "error_unsieved"),
)


def tables(results: Sequence[Result]) -> Iterator[str]:
    """Every table that these results have rows for."""

    def pick(experiment: str, *conditions: str, method: str | None = DRIFTSIEVE) -> list[Result]:
        return [
            result
            for result in results
            if result.trial.experiment == experiment
            and method in (None, result.method)
            and (not conditions or result.trial.condition in conditions)
        ]

    def by_stream(result: Result) -> str:
        return result.trial.stream

    def by_condition(result: Result) -> str:
        return result.trial.condition

    def by_both(result: Result) -> str:
        return f"{result.trial.stream}, {result.trial.condition}"

    def by_method(result: Result) -> str:
        return result.method

    def by_hardship(result: Result) -> str:
        return by_stream(result) if result.trial.stream in HARD_STREAMS else by_condition(result)

    sources = _share("Guilty source alone named", "sources_named", "source_attacks")
    built_in = (
        _mean("Built-in model's error", "built_in_error"),
        _mean("Continuously trained", "error_continuous"),
        _mean("Estimated label noise", "label_noise"),
    )
    counts = [_count(f"`{kind}`", name) for kind, name in _UNTOUCHED_COUNTS.items()]
    injected = [r for r in pick("real") if r.trial.condition not in UNTOUCHED]
    attacked = pick("suite", "flips", "bursts", "source")
    ablation = pick("ablation", method=None)
    for heading, rows, key, columns in (
        ("Method", pick("suite", method=None), by_method, _VERDICTS),
        ("Condition", pick("suite"), by_condition, (*_VERDICTS, sources)),
        ("Stream", pick("suite"), by_stream, _VERDICTS),
        ("Under flips, bursts and a false source", attacked, by_stream, _ROUTES + _LEARNERS),
        ("Clean stream", pick("suite", "clean"), by_stream, built_in),
        ("Under 25% flips", pick("suite", "noise"), by_stream, (_CAUGHT, built_in[2])),
        ("Hard case", pick("hard"), by_hardship, _VERDICTS),
        ("Untouched real stream", pick("real", *UNTOUCHED), by_both, counts),
        ("Attacked real stream", injected, by_both, (_NAMED, *_ROUTES)),
        (
            "Ablation on the suite",
            [r for r in ablation if r.trial.stream not in DATA_SETS],
            by_method,
            (*_VERDICTS, sources, _ROUTES[1]),
        ),
        (
            "Ablation on Electricity and Weather",
            [r for r in ablation if r.trial.stream in DATA_SETS],
            by_method,
            (_NAMED, _FALSE_POISONINGS),
        ),
        ("Tolerated per million", pick("calibration", method=None), by_method, _VERDICTS),
    ):
        if rows:
            yield _table(heading, rows, key, columns)


_UNTOUCHED_COUNTS = {
    "poisoning": "false_poisonings",
    "drift": "false_drifts",
    "undecided": "undecided",
}


def _table(
    heading: str, results: Iterable[Result], key: Callable[[Result], str], columns: Sequence[Column]
) -> str:
    totals: dict[str, Score] = defaultdict(Score)
    for result in results:
        totals[key(result)].add(result.score)
    rows = ([name, *(column.cell(score) for column in columns)] for name, score in totals.items())
    return pipe_table([heading, *(column.title for column in columns)], rows)
