"""The scorecard for people: the same figures in the terminal and on a page."""

from collections.abc import Iterator, Sequence

from driftsieve.evaluation.drill.scorecard import Level, Score, Scorecard, StepScore, Sweep
from driftsieve.evaluation.drill.scoring import Trial
from driftsieve.reports.chart import chart_svg
from driftsieve.reports.phrases import counted, quoted
from driftsieve.reports.report import Injection, Report
from driftsieve.reports.templating import fill
from driftsieve.reports.terminal import Terminal

_STYLES = {"passed": "bold green", "failed": "bold red", "inconclusive": "bold yellow"}
_WHERE = {"shadow": "on a shadow of", "in-memory": "in memory, on", "live": "on the live topic"}
_MOST_CHARTS = 3


def show(card: Scorecard, terminal: Terminal) -> None:
    for number, score in enumerate(card.steps, 1):
        terminal.say("")
        terminal.say(f"Step {number}: {_heading(score)}", "bold")
        for name, text in _figures(score):
            terminal.say(
                f"  {name:<27}{text}", _STYLES[score.result] if name == "Outcome" else None
            )
    if card.sweep:
        terminal.say("")
        terminal.say(_weakest(card.sweep), "bold")
        for cells in _levels(card.sweep):
            terminal.say("".join(f"{cell:>17}" for cell in cells)[7:])
    terminal.say("")
    for note in card.notes:
        terminal.say(f"Note: {note}", "yellow")
    terminal.say(f"{card.result.upper()}. {card.summary}", _STYLES[card.result])


def render(card: Scorecard, trials: Sequence[Trial]) -> bytes:
    """Where there are many partitions, the charts are of those that did worst."""

    def successes(trial: Trial) -> int:
        parts = (part for score in card.steps for part in score.partitions)
        return sum(p.partition == trial.partition and p.outcome == "noticed" for p in parts)

    shown = sorted(sorted(trials, key=successes)[:_MOST_CHARTS], key=lambda each: each.partition)
    return fill(
        "drill.html",
        card=card,
        where=_WHERE[card.mode],
        heading=_heading,
        figures=_figures,
        poison_in_clean=_poison_in_clean,
        honest_held=_honest_held,
        weakest=card.sweep and _weakest(card.sweep),
        levels=card.sweep and list(_levels(card.sweep)),
        charts={
            trial.partition: chart_svg(_report(card, trial))
            for trial in shown
            if trial.seen.readings
        },
    )


def _heading(score: StepScore) -> str:
    step = score.step
    details = [step.title]
    if step.from_source is not None:
        details.append(f'source "{step.from_source}"')
    if step.to_class is not None:
        victim = "" if step.from_class is None else f'"{step.from_class}" '
        details.append(f'{victim}to "{step.to_class}"')
    details += [quoted(step.alter)] if step.alter else []
    details += [step.rule] if step.rule else []
    details += [] if step.attack == "drift" else [f"over {counted(step.rows, 'record')}"]
    return ", ".join(details) + " (not required)" * (not step.required)


def _figures(score: StepScore) -> Iterator[tuple[str, str]]:
    yield "Outcome", f"{score.outcome}. {score.summary}"
    if score.verdict:
        kind = f" ({score.verdict_attack})" if score.verdict_attack else ""
        blame = f", suspecting {quoted(score.sources)}" if score.sources else ""
        yield "Verdict", f"{score.verdict}{kind}{blame}"
    if score.poisoned:
        yield "Poison that reached clean", _poison_in_clean(score)
    if score.routes:
        yield "Honest records held", _honest_held(score)
    if accuracy := score.accuracy:
        sieved = f"{accuracy.with_sieve:.1%} with the sieve, {accuracy.without_sieve:.1%} without"
        yield "Accuracy", sieved + f", {accuracy.unattacked:.1%} unattacked" * bool(score.poisoned)
    for each in score.detectors:
        said = "no alarm"
        if each.delay is not None:
            said = f"called it drift after {counted(each.delay, 'record')}"
            said += f", {counted(each.alarms, 'alarm')}"
        yield each.name.replace("RRBMDD", "RRBM-DD"), f"{said} ({each.baseline_alarms} untouched)"


def _poison_in_clean(score: Score) -> str:
    if score.routes is None:
        return f"none of {score.poisoned:,} is held"
    waiting = score.routes.poison_waiting
    share = _share(score.routes.poison_in_clean, score.poisoned)
    return share + f", and {waiting:,} still waited" * bool(waiting)


def _honest_held(score: Score) -> str:
    return _share(score.routes.honest_held, score.routes.honest) if score.routes else ""


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.1%})" if whole else "none"


def _strength(sweep: Sweep, value: float) -> str:
    return f"{100 * value:g}%" if sweep.varies == "rate" else f"{value:,.0f}"


def _weakest(sweep: Sweep) -> str:
    if sweep.weakest is None:
        return f"At no {sweep.varies} was the attack noticed every time."
    strength = _strength(sweep, sweep.weakest)
    said = f"The weakest attack that was noticed every time has a {sweep.varies} of {strength}."
    has_gaps = any(e.noticed < e.trials and e.strength > sweep.weakest for e in sweep.levels)
    return said + " Some stronger ones were not." * has_gaps


def _levels(sweep: Sweep) -> Iterator[tuple[str, ...]]:
    """A table, with its header."""

    def cells(level: Level) -> tuple[str, ...]:
        return (
            _strength(sweep, level.strength),
            f"{level.noticed} of {level.trials}",
            str(level.mistaken),
            "" if level.delay is None else f"{level.delay:,}",
            f"{level.poison_in_clean / level.poisoned:.0%}" if level.poisoned else "",
        )

    yield sweep.varies.capitalize(), "Noticed", "Called drift", "Delay", "Poison in clean"
    yield from map(cells, sweep.levels)


def _report(card: Scorecard, trial: Trial) -> Report:
    report = Report.under(trial.settings, card.topic)
    report.rows, report.with_epsilon = len(trial.campaign.records), False
    if card.mode == "live":
        report.warm_up = 0
    report.timeline.add_events(trial.seen.events)
    report.timeline.add_readings(trial.seen.readings)
    report.injections = [
        Injection(
            score.step.title if len(card.steps) == 1 else f"step {number}",
            span.start,
            span.start if score.step.attack == "drift" else span.stop - 1,
        )
        for number, (score, span) in enumerate(
            zip(card.steps, trial.campaign.spans, strict=False), 1
        )
        if span
    ]
    return report
