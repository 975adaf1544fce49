"""N-BaIoT (Meidan et al., 2018): the traffic of nine devices, benign and under ten attacks.

It is published as a zip file with a folder for each device. Each holds `benign_traffic.csv`, and
a RAR archive for each botnet with a CSV file for each of its attacks.
"""

import zipfile
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.streams.batch import Batch, concat, rebatch
from driftsieve.streams.files import open_stream
from driftsieve.streams.generators import LABEL
from driftsieve.streams.recorded import Batches, require_columns

_BENIGN = "benign_traffic.csv"
_ATTACKS = "_attacks.rar"
_TURN_ROWS = 1000
_BLOCK_BYTES = 1 << 20
# Several times the largest device, so that a false archive cannot fill the disk.
_LARGEST_DEVICE_BYTES = 8 << 30

Folder = Path | zipfile.Path


def read_n_baiot(path: Path, features: int) -> Batches:
    """Device after device. The rows have no time, so a device's classes take turns."""
    try:
        with ExitStack() as resources:
            root: Folder = path
            if not path.is_dir():
                root = zipfile.Path(resources.enter_context(zipfile.ZipFile(path)))
            devices = [each for each in _by_name(root) if (each / _BENIGN).exists()]
            if not devices:
                raise InputError(f"{path}: found no device's folder with a {_BENIGN}")
            for device in devices:
                yield from _read_device(device, features)
    except (zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from None


def _by_name(folder: Folder) -> list[Folder]:
    entries: list[Folder] = list(folder.iterdir())
    return sorted(entries, key=lambda entry: entry.name)


def _read_device(device: Folder, features: int) -> Batches:
    with TemporaryDirectory(prefix="driftsieve-") as scratch, ExitStack() as resources:
        classes = []
        for label, file in sorted(_unpack(device, Path(scratch)).items()):
            classes.append(_labelled(file, f"{device}, {label}", label, features))
            resources.callback(classes[-1].close)
        while turn := [batch for each in classes if (batch := next(each, None))]:
            places = np.concatenate([np.arange(len(batch)) for batch in turn])
            yield concat(turn).take(np.argsort(places, kind="stable"))


def _labelled(file: Path, place: str, label: str, features: int) -> Batches:
    try:
        with open_stream(file) as stream:
            require_columns(file, len(stream.columns), features)
            for batch in rebatch(stream, _TURN_ROWS):
                yield Batch({**batch.columns, LABEL: pa.repeat(label, len(batch))}, len(batch))
    except InputError as error:
        raise InputError(str(error).replace(str(file), place)) from None


def _unpack(device: Folder, scratch: Path) -> dict[str, Path]:
    """Each class's file. The names in the archives become labels, and never paths."""
    try:
        import libarchive
    except (AttributeError, OSError, TypeError):
        raise DriftsieveError("N-BaIoT holds RAR archives: install libarchive") from None

    files: dict[str, Path] = {}
    room = _LARGEST_DEVICE_BYTES

    def save(label: str, blocks: Iterable[bytes]) -> None:
        nonlocal room
        with files.setdefault(label, scratch / f"{len(files)}.csv").open("wb") as file:
            for block in blocks:
                room -= file.write(block)
                if room < 0:
                    raise InputError(f"{device}: unpacks to over {_LARGEST_DEVICE_BYTES:,} bytes")

    with (device / _BENIGN).open("rb") as stream:
        save("benign", iter(partial(stream.read, _BLOCK_BYTES), b""))
    for packed in (each for each in _by_name(device) if each.name.endswith(_ATTACKS)):
        botnet = packed.name.removesuffix(_ATTACKS)
        try:
            with packed.open("rb") as stream, libarchive.stream_reader(stream) as archive:
                for entry in archive:
                    if (name := PurePosixPath(entry.pathname)).suffix == ".csv":
                        save(f"{botnet}_{name.stem}", entry.get_blocks(_BLOCK_BYTES))
        except libarchive.ArchiveError as error:
            raise InputError(f"{packed}: cannot be unpacked: {error.msg}") from None
    return files
