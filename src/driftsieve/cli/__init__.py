"""The command line. A command imports its heavy dependencies only when it runs."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module

import click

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
    _spare_idle_work()
    # These clean up as Ctrl-C does: no child process or half-written file stays behind.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(driftsieve.main(prog_name="driftsieve", standalone_mode=False))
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


def _spare_idle_work() -> None:
    """Choices for the whole process, which a command may make and a library may not."""
    # The matrices are small, and each of these threads spins for a while when numpy is loaded.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # torch's threads would spin between its many small steps, which stalls a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports make many objects and little garbage, and the last collection frees nothing of use.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] == ["scan"]:
        gc.set_threshold(1_000_000)  # It leaves no cycles as it runs.
        sys.meta_path.insert(0, _WithoutPandas())


class _WithoutPandas:
    """Arrow loads pandas wherever it is installed, which adds a third to a small scan."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _fail(message: str, status: int = 1) -> None:
    from driftsieve.logs import log_last_line

    if not log_last_line(message):
        click.echo(f"driftsieve: {printable(message)}", err=True)
    sys.exit(status)
