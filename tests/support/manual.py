"""The README and the pages of docs/, and ways to follow them as a reader would."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

from support.commands import Service

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@cache
def tokens(page):
    """Those of its blocks, each followed by those inside it."""
    blocks = MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def code_blocks(page, language):
    return [each.content for each in tokens(page) if (each.type, each.info) == ("fence", language)]


def shell_blocks(page, broker=None, **names):
    """The `sh` blocks, with this broker's address and these names in place of the page's."""
    names |= {"localhost:9092": broker.bootstrap} if broker else {}
    blocks = code_blocks(page, "sh")
    for old, new in names.items():
        blocks = [re.sub(rf"\b{old}\b", new, block) for block in blocks]
    return blocks


def activated():
    """The variables of a shell in which this environment is active."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def follow(block, folder):
    """Runs a block to its end, and gives what it printed."""
    shell = ["bash", "-ec", block]
    result = subprocess.run(shell, cwd=folder, env=activated(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


class Terminal(Service):
    """One command that runs until it is stopped."""

    def __init__(self, log_path, command):
        self.log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                ["bash", "-c", f"exec {command}"],
                stdout=log,
                stderr=log,
                cwd=log_path.parent,
                env=activated(),
            )
