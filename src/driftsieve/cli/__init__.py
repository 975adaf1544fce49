"""The command line. A command imports its heavy dependencies only when it runs."""

import io
import signal
import sys
from importlib import import_module

import click

from driftsieve.cli.idle_work import skip_teardown, spare_idle_work
from driftsieve.errors import DriftsieveError, printable

COMMANDS = (
    "demo",
    "scan",
    "agent",
    "verifier",
    "publish",
    "topics",
    "reset",
    "status",
    "report",
    "release",
    "replay",
    "drill",
    "epsilon",
    "evaluate",
)
INTERRUPTED = 130


class _Commands(click.Group):
    """Each command is the `command` of the module that has its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="driftsieve")
@click.pass_context
def driftsieve(context: click.Context) -> None:
    """Tell concept drift from poisoning in a Kafka topic or a file."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def main() -> None:
    """Run a command, and turn every failure that a user can mend into one line."""
    is_scan = sys.argv[1:2] == ["scan"]
    spare_idle_work(is_scan=is_scan)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.
    # These clean up as Ctrl-C does: no child process or half-written file stays behind.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        status = driftsieve.main(prog_name="driftsieve", standalone_mode=False)
        if is_scan and not status:
            skip_teardown()
        sys.exit(status)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except DriftsieveError as error:
        _fail(str(error))
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str, status: int = 1) -> None:
    from driftsieve.logs import log_last_line

    if not log_last_line(message):
        click.echo(f"driftsieve: {printable(message)}", err=True)
    sys.exit(status)
