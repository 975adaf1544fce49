"""From the names and files that a user gives to the streams of a plan."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from driftsieve.errors import InputError
from driftsieve.evaluation.paper.streams import Source
from driftsieve.evaluation.real_streams import DATA_SETS
from driftsieve.streams.benchmarks import BENCHMARKS, REAL, SYNTHETIC, Real, find_benchmark


def choose_sources(
    names: Sequence[str] = (), data: Path | None = None, *, download: bool = False, **own: Any
) -> list[Source]:
    """Without names, the synthetic benchmarks and every known data set in the folder `data`.

    `own` holds the fields of `Source` for the names that are files.
    """
    if names:
        return [_source(name, data, download, own) for name in dict.fromkeys(names)]
    if download:
        raise InputError(f"name what to download with --stream: {', '.join(REAL)}")
    sources = [Source(name) for name in SYNTHETIC]
    for name in (*REAL, *DATA_SETS) if data else ():
        with suppress(InputError):
            sources.append(_source(name, data, False, own))
    if data and len(sources) == len(SYNTHETIC):
        raise InputError(f"{data} holds no known data set; name a file of your own with --stream")
    return sources


def _source(name: str, data: Path | None, download: bool, own: dict[str, Any]) -> Source:
    benchmark = find_benchmark(name)
    if isinstance(benchmark, Real):
        path = benchmark.source.locate(benchmark.name, data, download=download)
        return Source(benchmark.name, path)
    if benchmark:
        return Source(benchmark.name)
    if name in DATA_SETS:
        file, header = DATA_SETS[name]
        if not (data and (data / file).is_file()):
            raise InputError(f"{name} needs --data, a folder that holds {file}")
        return Source(name, data / file, file_options={"header": header})
    if not Path(name).is_file():
        known = ", ".join([*BENCHMARKS, *DATA_SETS])
        raise InputError(f"{name!r} is neither a file nor one of {known}")
    return Source(name, Path(name), **own)
