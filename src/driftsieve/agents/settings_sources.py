"""Builds typed settings from a TOML file, then the environment, then a command's options.

Errors name keys and places. They never quote a value that might be a secret.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as types

from driftsieve.errors import InputError
from driftsieve.topics.secret import Secret, Variable

Settings = TypeVar("Settings")
Keys = tuple[str | int, ...]

PREFIX = "DRIFTSIEVE_"
FILE_VARIABLE = "DRIFTSIEVE_CONFIG"

_LARGEST_FILE = 4 * 2**20
_NO_SETTINGS = (FILE_VARIABLE, "DRIFTSIEVE_REQUIRE_KAFKA")
# Kubernetes sets these in every pod, for each service whose name starts with "driftsieve".
_SERVICE_LINK = re.compile(
    r"\w+_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)"
)
_SECRET_SOURCES: dict[str, types.Type] = {"env": types.StrType(), "file": types.CustomType(Path)}


def read_settings(kind: type[Settings], path: Path | None, options: Mapping[str, Any]) -> Settings:
    """`options` go by dotted keys, such as `kafka.bootstrap`."""
    if path is None and os.environ.get(FILE_VARIABLE):
        path = Path(os.environ[FILE_VARIABLE])
    shape, document = types.type_info(kind), _read_toml(path) if path else {}
    origins: dict[Keys, str] = {}
    for name in _variables(document):
        try:
            keys, field = _find(name, shape, document)
            _put(document, keys, _parse(os.environ[name], field))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        origins[keys] = name
    for dotted, value in options.items():
        _put(document, keys := tuple(dotted.split(".")), value)
        origins[keys] = ""
    try:
        folder = path.absolute().parent if path else Path.cwd()
        return msgspec.convert(document, kind, dec_hook=partial(_decode, folder))
    except msgspec.ValidationError as error:
        problem = _explain(str(error), shape, path, origins)
    raise InputError(problem)


def read_file(kind: type[Settings], path: Path) -> Settings:
    """From a TOML file alone, with no regard for the environment."""
    try:
        return msgspec.convert(_read_toml(path), kind)
    except msgspec.ValidationError as error:
        raise InputError(_explain(str(error), types.type_info(kind), path, {})) from None


def as_variables(value: Any, *keys: str) -> dict[str, str]:
    """The environment that gives a child process these settings, secrets included."""
    if isinstance(value, msgspec.Struct):
        tables = (as_variables(v, *keys, k) for k, v in msgspec.structs.asdict(value).items())
        return {name: text for table in tables for name, text in table.items()}
    match value:
        case None:
            return {}
        case Secret():
            value = value.reveal()
        case Path():
            value = value.absolute()
        case bool():
            value = str(value).lower()
    return {PREFIX + "__".join(keys).upper(): str(value)}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) <= _LARGEST_FILE:
            return tomllib.loads(content.decode("utf-8-sig"))
        problem = "a settings file can have at most 4 MiB"
    except OSError as error:
        problem = str(error.strerror)
    except UnicodeDecodeError:
        problem = "save it as UTF-8"
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError as error:
        problem = str(error)
    # Raised out here, so that no exception with the file's content hangs on to this one.
    raise InputError(f"{path}: {problem}")


def _variables(document: dict[str, Any]) -> list[str]:
    """Those that are meant as settings, each table before its keys."""
    others = {*_NO_SETTINGS, *_secret_variables(document)}
    others |= {value for name, value in os.environ.items() if name.endswith("__ENV")}
    return sorted(
        name
        for name, value in os.environ.items()
        if name.startswith(PREFIX)
        and name not in others
        and not _SERVICE_LINK.match(f"{name}={value}")
    )


def _secret_variables(document: dict[str, Any]) -> Iterator[str]:
    waiting: list[Any] = [document]
    while waiting:
        match waiting.pop():
            case {"env": str(name)}:
                yield name
            case dict(table):
                waiting.extend(table.values())
            case list(items):
                waiting.extend(items)


def _find(name: str, field: types.Type, node: Any) -> tuple[Keys, types.Type]:
    """The keys and the type of the setting that a variable names."""
    keys: Keys = ()
    for word in name.removeprefix(PREFIX).lower().split("__"):
        key: str | int = word
        if (item := _listed_table(field)) is not None:
            key, field = _position(word, node), item
            node = node[key]
        elif word in (known := _fields(field)):
            field, node = known[word], node.get(word) if isinstance(node, dict) else None
        else:
            raise InputError(f"unknown setting `{word}`{_hint(word, known, in_variable=True)}")
        keys += (key,)
    return keys, field


def _position(word: str, tables: Any) -> int:
    """In a list of monitors, a variable picks one by its name."""
    are_tables = isinstance(tables, list) and all(isinstance(each, dict) for each in tables)
    names = [
        re.sub(r"[\W_]+", "_", str(table.get("name") or table.get("topic"))).lower()
        for table in (tables if are_tables else [])
    ]
    if names.count(word) != 1:
        how_many = "more than one" if word in names else "no"
        raise InputError(f"the file has {how_many} monitor `{word}`{_hint(word, names)}")
    return names.index(word)


def _parse(text: str, field: types.Type) -> Any:
    """Text, paths and secrets are taken as they are. Anything else is written as in TOML."""
    choices = _choices(field)
    if types.CustomType(Secret) in choices:
        return text
    if types.CustomType(Path) in choices:
        return str(Path(text).absolute())
    if any(isinstance(each, types.StrType | types.LiteralType) for each in choices):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        raise InputError('expected a value as in TOML, such as 5, true or ["a", "b"]') from None


def _put(node: Any, keys: Keys, value: Any) -> None:
    for key, following in pairwise(keys):
        is_table = isinstance(key, str) and isinstance(following, str)
        # A secret has one source, so a new one replaces the file's.
        if is_table and (following in _SECRET_SOURCES or not isinstance(node.get(key), dict)):
            node[key] = {}
        node = node[key]
    node[keys[-1]] = value


def _decode(folder: Path, kind: type, value: Any) -> Any:
    match value:
        case str() if kind is Path:
            return folder / value
        case str() if kind is Secret:
            return Secret(value)
        case {"env": str(name), **rest} if kind is Secret and not rest:
            return Secret(Variable(name))
        case {"file": str(name), **rest} if kind is Secret and not rest:
            return Secret(folder / name)
    forms = '"text", { env = "NAME" } or { file = "PATH" }' if kind is Secret else "a path"
    raise TypeError(f"expected {forms}")


def _explain(message: str, field: types.Type, path: Path | None, origins: dict[Keys, str]) -> str:
    """msgspec's complaint, with the file or the variables that it is about."""
    problem, _, place = message.partition(" - at `$")
    place = place.strip(".`")
    keys = tuple(int(key) if key.isdigit() else key for key in re.findall(r"\w+", place))
    for key in keys:
        field = _listed_table(field) or _fields(field).get(str(key), field)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        problem = f"unknown field `{unknown[1]}`{_hint(unknown[1], _fields(field))}"
        keys += (unknown[1],)
    elif problem.startswith("Invalid enum value"):
        literals = (each for each in _choices(field) if isinstance(each, types.LiteralType))
        problem = f"expected one of {', '.join(str(v) for each in literals for v in each.values)}"
    sources = [name for at, name in origins.items() if keys[: len(at)] == at]
    if not sources:
        inside = [name for at, name in origins.items() if keys and at[: len(keys)] == keys]
        sources = [str(path or ""), *inside]
    where = ", ".join(filter(None, sources))
    if not where:
        return problem
    return f"{where}: {problem}" + (f", at `{place}`" if place else "")


def _choices(field: types.Type) -> tuple[types.Type, ...]:
    return field.types if isinstance(field, types.UnionType) else (field,)


def _fields(field: types.Type) -> dict[str, types.Type]:
    for each in _choices(field):
        if isinstance(each, types.StructType):
            return {inner.encode_name: inner.type for inner in each.fields}
    return _SECRET_SOURCES if types.CustomType(Secret) in _choices(field) else {}


def _listed_table(field: types.Type) -> types.Type | None:
    is_list = isinstance(field, types.VarTupleType)
    return field.item_type if is_list and _fields(field.item_type) else None  # type: ignore[attr-defined]


def _hint(word: str, known: Any, *, in_variable: bool = False) -> str:
    if in_variable and any(word.startswith(f"{key}_") for key in known):
        return " (put two underscores between a table and its key)"
    return "".join(f" (did you mean `{near}`?)" for near in get_close_matches(word, known, n=1))
