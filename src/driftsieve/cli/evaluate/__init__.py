"""`driftsieve evaluate`: one module for each family of experiments."""

import click
from click_default_group import DefaultGroup

from driftsieve.cli.evaluate import paper, thesis, verdicts


@click.group("evaluate", cls=DefaultGroup, default="verdicts", default_if_no_args=True)
def command() -> None:
    """Run experiments on streams with a known truth. The word `verdicts` may be left out."""


command.add_command(verdicts.command)
command.add_command(thesis.command)
command.add_command(paper.command)
