"""Detectors as settings name them: `ADWIN`, or `ADWIN(delta=0.001)`."""

import ast
from collections.abc import Iterable, Mapping
from typing import Any

from driftsieve.errors import InputError

_LONGEST_CHOICE = 1000


def spell_choices(choices: Iterable[Any]) -> tuple[str, ...]:
    """As text, from text, from detectors, or from mappings of `name` and parameters.

    >>> spell_choices(["DDM", {"name": "ADWIN", "delta": 0.001}])
    ('DDM', 'ADWIN(delta=0.001)')
    """
    return (choices,) if isinstance(choices, str) else tuple(map(_spell, choices))


def parse_choice(choice: str) -> tuple[str, dict[str, Any]]:
    """The name and the parameters. Only literal values are read, and nothing is run."""
    name, bracket, rest = choice[:_LONGEST_CHOICE].partition("(")
    if not bracket:
        return name, {}
    try:
        match ast.parse(f"_({rest}", mode="eval").body:
            case ast.Call(ast.Name(), [], keywords):
                return name, {str(each.arg): ast.literal_eval(each.value) for each in keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise InputError(f"expected a detector as NAME or NAME(parameter=value, ...), got {choice!r}")


def _spell(choice: Any) -> str:
    if not isinstance(choice, Mapping):
        return str(choice)
    if "name" not in choice:
        raise InputError(f"a detector needs a name, got {dict(choice)}")
    parameters = ", ".join(f"{key}={value!r}" for key, value in choice.items() if key != "name")
    return f"{choice['name']}({parameters})"
