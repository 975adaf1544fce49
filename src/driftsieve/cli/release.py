"""`driftsieve release`."""

import getpass
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from driftsieve.cli.options import kafka_options, read_settings
from driftsieve.errors import InputError, printable

if TYPE_CHECKING:
    from driftsieve.operating.held_rows import HeldRows
    from driftsieve.operating.ledger import History
    from driftsieve.operating.release import Releaser
    from driftsieve.topics.connection import Connection

_LONGEST_TEXT = 500


def _text(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        raise click.BadParameter(f"at most {_LONGEST_TEXT} characters, and not {len(text):,}.")
    return printable(text)


@click.command("release")
@click.argument("identifier", metavar="ID")
@kafka_options
@click.option("--reason", type=_text, default="", metavar="TEXT", help="Why, for the record.")
@click.option("--by", type=_text, metavar="NAME", help="Who, for the record. By default user@host.")
@click.option("--dry-run", is_flag=True, help="Count the rows, and write nothing.")
@click.option("--ongoing", is_flag=True, help="Release the rows so far of an attack that goes on.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(
    identifier: str, reason: str, by: str | None, dry_run: bool, ongoing: bool, yes: bool, **_: Any
) -> None:
    """Copy an incident's quarantined rows to `clean`, once and marked as released.

    ID is that of an incident, or of one poisoning verdict. A release cannot be undone. It is safe
    to run again, and then copies only the rows that are left.
    """
    settings = read_settings()

    from driftsieve.operating.deployment import Deployment, listed
    from driftsieve.operating.held_rows import HeldRows
    from driftsieve.operating.ids import Named
    from driftsieve.operating.ledger import read_history
    from driftsieve.operating.release import Releaser
    from driftsieve.reports.phrases import counted
    from driftsieve.topics.names import Role

    target = Named.of(identifier)
    if not (yes or dry_run or sys.stdin.isatty()):
        raise click.UsageError("There is no terminal to ask at: give --yes or --dry-run.")
    with closing(Deployment(settings)) as deployment:
        held, clean = HeldRows(deployment, target), target.topics[Role.CLEAN]
        if still_open := held.open_partitions():
            state = f"{target.id} is not known to have ended in partition {listed(still_open)}"
            if not (ongoing or dry_run):
                raise InputError(f"{state}; give --ongoing to release the rows so far")
            _say(f"Note: {state}. Its later rows are still quarantined; release it again for them.")
        history, releaser = read_history(deployment, target.topics), Releaser(held, _say)
        _warn(held, history)
        if dry_run or not yes:
            with _progress(releaser, "Counting"):
                rows = releaser.count(history).rows
            what = f"{counted(rows.total(), 'row')} of {counted(len(rows), 'partition')}"
            has_work = bool(rows) or (not dry_run and history.unfinished is not None)
        else:
            has_work = releaser.has_work(history)
        if not has_work:
            _explain_nothing(held, history)
        elif dry_run:
            _say(f"Would release {what} to {clean}.")
        elif yes or click.confirm(f"Release {what} to {clean}? This cannot be undone."):
            with _progress(releaser, "Releasing"):
                done = releaser.release(by or _whoever_runs_this(settings.kafka), reason)
            if done.total:
                _say(f"Released {counted(done.total, 'row')} to {clean}, as {done.id}.")
            else:
                _explain_nothing(held, read_history(deployment, target.topics))
        else:
            raise InputError("nothing was released")
        if drilled := held.drilled.rows.total():
            _say(f"Note: {drilled:,} rows that a drill injected stay in quarantine.")


def _say(line: str) -> None:
    click.echo(printable(line))


@contextmanager
def _progress(releaser: "Releaser", activity: str) -> Iterator[None]:
    from driftsieve.reports.terminal import Terminal

    with Terminal(activity) as terminal:
        releaser.say, releaser.held.deployment.sweeper.on_progress = terminal.say, terminal.advance
        yield


def _warn(held: "HeldRows", history: "History") -> None:
    from driftsieve.operating.deployment import listed

    if trimmed := held.trimmed_partitions(history.through):
        _say(f"Note: retention may have deleted its oldest rows in partition {listed(trimmed)}.")
    if held.unsettled:
        _say(
            f"Note: its last rows may still await their route in partition "
            f"{listed(held.unsettled)}. Release it again once more records have come."
        )


def _explain_nothing(held: "HeldRows", history: "History") -> None:
    """To find the work done is a success. To find no rows at all is not."""
    from driftsieve.operating.status_text import release_line

    earlier = [run for run in history.releases if run.rows.keys() & held.attacks.keys()]
    if not (earlier or held.has_shown_rows):
        watch = held.deployment.watch(held.topics)
        cause = "retention has deleted them, or the monitor only watched"
        if held.drilled.rows:
            cause = "a drill injected all that it holds"
        elif watch and watch.watch_only:
            cause = "the monitor only watches"
        elif held.unsettled:
            cause = "they may still await their route"
        raise InputError(f"{held.target.id} has no rows to release: {cause}")
    for run in earlier:
        _say(release_line(run))
    _say("Nothing is left to release.")


def _whoever_runs_this(connection: "Connection") -> str:
    user = "unknown"
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = getpass.getuser()
    login = f" as {connection.sasl.username}" if connection.sasl else ""
    return printable(f"{user}@{socket.gethostname()}{login}")
