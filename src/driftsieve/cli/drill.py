"""`driftsieve drill`."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from msgspec.structs import replace

from driftsieve.cli.options import OUTPUT_FILE, FiniteRange, is_given, kafka_options, read_settings
from driftsieve.cli.watch_options import watch_options, watch_values
from driftsieve.errors import InputError
from driftsieve.evaluation.drill.script import MOST_RECORDS, Kind, Rule, Script, Step

if TYPE_CHECKING:
    from driftsieve.agents.settings import AgentSettings, Watch
    from driftsieve.drill.run import Drill

EXIT_CODES = {"passed": 0, "failed": 3, "inconclusive": 4}
DRILL_PORT = 9473

_STEP_KEYS = ("length", "rate", "from_class", "to_class", "from_source", "alter", "rule")
_LIMIT_KEYS = ("max_delay", "max_poison", "max_honest_held")
_SHADOW_OPTIONS = ("metrics_host", "metrics_port", "linger", "keep")
_USUAL_RECORDS = 20_000
_COUNT = click.IntRange(1, MOST_RECORDS)
_SHARE = FiniteRange(0, 1)


@click.command("drill")
@kafka_options
@click.option("--monitor", metavar="NAME", help="Which one, if --config has several.")
@click.option(
    "--attack",
    type=click.Choice(get_args(Kind)),
    default="flip",
    help="What to inject. drift is the control, which should be called drift.",
)
@click.option("--length", type=_COUNT, metavar="ROWS", help="Of the attack, in each partition.")
@click.option(
    "--rate",
    type=FiniteRange(0, 1, min_open=True),
    metavar="SHARE",
    help="How many of its records the attack alters.",
)
@click.option("--from-class", metavar="NAME", help="For flip-class. By default the commonest.")
@click.option("--to-class", metavar="NAME", help="The label that flip-class or flip-source gives.")
@click.option("--from-source", metavar="NAME", help="For flip-source. By default a busy one.")
@click.option("--alter", metavar="FIELD", multiple=True, help="For features, if not all of them.")
@click.option(
    "--rule",
    type=click.Choice(get_args(Rule)),
    help="How a false concept labels. By default rotated.",
)
@click.option(
    "--scenario",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Several steps in TOML, in place of --attack.",
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, metavar="N")
@click.option("--sweep", is_flag=True, help="Find the weakest attack that is noticed, in memory.")
@click.option("--in-memory", is_flag=True, help="Start no agent and write no topic.")
@click.option("--live", is_flag=True, help="Add the poison to the live topic, for good.")
@click.option("--confirm", metavar="TOPIC", help="That topic's name, for --live without a prompt.")
@click.option("--max-delay", type=_COUNT, metavar="ROWS", help="Fail if the verdict takes longer.")
@click.option("--max-poison", type=_SHARE, metavar="SHARE", help="Fail if more gets through.")
@click.option("--max-honest-held", type=_SHARE, metavar="SHARE", help="Fail if more are held.")
@click.option(
    "--records",
    type=_COUNT,
    metavar="N",
    help=f"The most to read of a partition. By default {_USUAL_RECORDS:,}, or what the steps need.",
)
@click.option(
    "--offset",
    type=click.IntRange(0, 2**62),
    metavar="N",
    help="Read from here, and not the newest records.",
)
@click.option(
    "--partition",
    "partitions",
    type=click.IntRange(0, 99_999),
    multiple=True,
    metavar="N",
    help="Drill only this one. Repeatable.",
)
@click.option(
    "--seconds",
    type=FiniteRange(1, 86_400),
    default=600.0,
    metavar="SECONDS",
    help="The time limit.",
)
@click.option(
    "--idle-seconds",
    type=FiniteRange(0.1, 86_400),
    default=10.0,
    metavar="SECONDS",
    help="Wait no longer for records that do not come.",
)
@click.option("--scorecard", type=OUTPUT_FILE, default="drill-scorecard.json", help="JSON.")
@click.option("--report", type=OUTPUT_FILE, default="drill-scorecard.html", help="HTML.")
@click.option("--metrics-host", default="127.0.0.1", help="Where the shadow monitor has metrics.")
@click.option("--metrics-port", type=click.IntRange(0, 65535), default=DRILL_PORT, metavar="PORT")
@click.option(
    "--linger",
    type=FiniteRange(0, 86_400),
    default=35.0,
    metavar="SECONDS",
    help="How long they stay up after the scorecard, for Prometheus to scrape.",
)
@click.option("--keep", is_flag=True, help="Leave the shadow topics until their records expire.")
@click.option("--clean-up", is_flag=True, help="Only delete the topics of earlier drills.")
@watch_options
def command(**options: Any) -> int:
    """Attack a copy of a topic's own traffic, and score what its monitor notices.

    Give the monitor as to `agent`, in options or with --config. Without --live, the topic and its
    consumer groups are only read. The exit code is 0 for passed, 3 for failed and 4 for
    inconclusive.
    """
    _check_combinations(options)
    settings = read_settings({"registry": "registry.url"}, watch_values())
    watch = _watch(settings, options["monitor"])

    from driftsieve.drill.shadow import clean_up
    from driftsieve.evaluation.drill.presentation import render, show
    from driftsieve.reports.outputs import check_distinct, is_stdout
    from driftsieve.reports.terminal import Terminal
    from driftsieve.streams.writers import atomic_output

    paths = options["scorecard"], options["report"]
    terminal = Terminal("", to_stderr=any(map(is_stdout, paths)))
    if options["clean_up"]:
        clean_up(settings.kafka, watch, terminal.say)
        return 0
    files = ("scorecard", "report", "scenario", "config")
    check_distinct({f"--{name}": options[name] for name in files})
    with ExitStack() as running:
        # Opened first, so that a bad path fails before the work and not after it.
        with atomic_output(paths[0]) as json_file, atomic_output(paths[1]) as page_file:
            drill = _drill(settings, watch, options, terminal.say)
            card = running.enter_context(drill.run())
            json_file.write(card.encode())
            page_file.write(render(card, drill.trials))
        show(card, terminal)
        terminal.say(f"Scorecard: {paths[0]} and {paths[1]}")
        with suppress(KeyboardInterrupt):
            drill.linger()
    return EXIT_CODES[card.result]


def _check_combinations(options: dict[str, Any]) -> None:
    for option, others in {
        "scenario": ("attack", *_STEP_KEYS),
        "live": ("sweep", "in_memory", "offset", *_SHADOW_OPTIONS),
        "sweep": _SHADOW_OPTIONS,
        "in_memory": _SHADOW_OPTIONS,
        "clean_up": ("live", "sweep", "in_memory", "attack", "scenario", "keep"),
    }.items():
        for other in filter(is_given, others if is_given(option) else ()):
            first, second = (f"--{name.replace('_', '-')}" for name in (other, option))
            raise click.UsageError(f"{first} cannot go with {second}.")
    if is_given("confirm") and not options["live"]:
        raise click.UsageError("--confirm is for --live.")


def _watch(settings: "AgentSettings", name: str | None) -> "Watch":
    watches = {watch.topics.monitor: watch for watch in settings.watches}
    if not watches:
        raise click.UsageError("Give --topic and --label, or a --config that has a monitor.")
    if name is None and len(watches) == 1:
        return settings.watches[0]
    if name not in watches:
        raise click.UsageError(f"Choose with --monitor among {', '.join(watches)}.")
    return watches[name]


def _script(options: dict[str, Any]) -> Script:
    from driftsieve.agents.settings_sources import read_file

    if options["scenario"]:
        script = read_file(Script, options["scenario"])
    else:
        given = {key: options[key] for key in _STEP_KEYS if is_given(key)}
        script = Script(steps=(Step(attack=options["attack"], **given),))
    limits = {key: options[key] for key in _LIMIT_KEYS if is_given(key)}
    steps = tuple(replace(step, **limits) for step in script.steps)
    return Script(seed=options["seed"] if is_given("seed") else script.seed, steps=steps)


def _drill(settings: "AgentSettings", watch: "Watch", options: dict[str, Any], say: Any) -> "Drill":
    from driftsieve.drill.bounds import Bounds
    from driftsieve.drill.live import check_live
    from driftsieve.drill.run import Drill
    from driftsieve.drill.shadow import ShadowOptions
    from driftsieve.evaluation.drill.rehearsal import ladder, rows_needed, rows_wanted
    from driftsieve.evaluation.drill.scorecard import Mode

    script = _script(options)
    records = options["records"] or max(_USUAL_RECORDS, rows_wanted(script, watch))
    if records < (needed := rows_needed(script, watch)):
        raise InputError(f"this drill needs --records {needed} or more, or a shorter attack")
    mode: Mode = "in-memory" if options["in_memory"] or options["sweep"] else "shadow"
    if options["sweep"]:
        ladder(script, watch)
    if options["live"]:
        mode = "live"
        check_live(watch, script)
        _confirm(watch.topic, settings.kafka.bootstrap, options["confirm"])
    limits = ("seconds", "idle_seconds", "partitions", "offset")
    bounds = Bounds(records, **{name: options[name] for name in limits})
    shadow = ShadowOptions(*(options[name] for name in _SHADOW_OPTIONS))
    return Drill(settings, watch, script, mode, bounds, shadow, options["sweep"], say)


def _confirm(topic: str, bootstrap: str, answer: str | None) -> None:
    if answer is None and sys.stdin.isatty():
        warning = f"This adds poisoned records to {topic} at {bootstrap}, for all its consumers."
        answer = click.prompt(f"{warning}\nType the topic's name to go on", err=True)
    if answer != topic:
        raise click.UsageError(f"Nothing was written: --live needs --confirm {topic}.")
