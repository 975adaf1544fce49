"""What the manual shows is accepted, and its links lead somewhere.

tests/kafka/test_walkthroughs.py runs the pages that a newcomer follows.
"""

import re
import shlex
from contextlib import suppress
from itertools import pairwise, takewhile

import click
import pytest
from support.manual import PAGES, ROOT, code_blocks, tokens

from driftsieve.agents.settings import AgentSettings
from driftsieve.agents.settings_sources import read_file
from driftsieve.cli import COMMANDS, driftsieve
from driftsieve.evaluation.drill.script import Script

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
COMMAND = re.compile(r"(?:^ *|docker run .* )driftsieve(?::\w+)? +(.*)", re.MULTILINE)


def commands(text):
    """The arguments of each, up to a comment, a pipe or a redirection."""
    for line in COMMAND.findall(text.replace("\\\n", " ")):
        words = shlex.split(line, comments=True)
        yield list(takewhile(lambda word: word not in ("|", ">", "<", "||", "&&", "&"), words))


def commands_in_blocks(page):
    blocks = code_blocks(page, "sh") + code_blocks(page, "text")
    return list(commands("\n".join(blocks)))


def parse(arguments):
    command, context = driftsieve, click.Context(driftsieve)
    while isinstance(command, click.Group):
        if not arguments:
            return
        name, command, arguments = command.resolve_command(context, arguments)
        if not isinstance(command, click.Group):
            command.make_context(name, arguments, context)
        context = click.Context(command, context)


def anchors(page):
    """As GitHub makes them."""
    titles = [b.content for a, b in pairwise(tokens(page)) if a.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for token in tokens(page):
        target = token.attrs.get("href") or token.attrs.get("src")
        if target and not re.match(r"\w+:", target):
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


@each_page
def test_its_commands_are_accepted(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "FOLDER").mkdir()  # --data must exist.
    for arguments in commands_in_blocks(page):
        parse(arguments)
    in_sentences = [token.content for token in tokens(page) if token.type == "code_inline"]
    for arguments in commands("\n".join(in_sentences)):
        with suppress(click.MissingParameter):
            parse(arguments)


def test_every_command_has_an_example():
    shown = {arguments[0] for page in PAGES for arguments in commands_in_blocks(page)}
    assert shown >= set(COMMANDS)


@pytest.mark.parametrize(
    "line", ["scna a.csv", "scan a.csv \\\n  --lable y", "evaluate thesis --slow", "replay sea"]
)
def test_a_wrong_command_would_be_noticed(line):
    (arguments,) = commands(f"driftsieve {line}  # a comment")
    with pytest.raises(click.UsageError):
        parse(arguments)


@each_page
def test_its_toml_is_accepted(page, tmp_path, monkeypatch):
    for export in re.findall("^export (DRIFTSIEVE_.*)", "".join(code_blocks(page, "sh")), re.M):
        monkeypatch.setenv(*shlex.split(export)[0].split("=", 1))
    for example in code_blocks(page, "toml"):
        (path := tmp_path / "example.toml").write_text(example)
        if "[[steps]]" in example:
            assert read_file(Script, path).steps
        else:
            AgentSettings.read(path, {} if "[kafka]" in example else {"kafka.bootstrap": "kafka:1"})


@each_page
def test_its_links_lead_somewhere(page):
    for target, anchor in set(links(page)):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert {target for target, _ in links(PAGES[0])} >= set(PAGES[1:])


def test_the_architecture_names_every_package():
    named = {each.content for each in tokens("docs/architecture.md") if each.type == "code_inline"}
    assert named >= {path.stem for path in (ROOT / "src" / "driftsieve").glob("[a-z]*")} - {"py"}
