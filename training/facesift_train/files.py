"""Records on disk, and folders that one command owns while it runs."""

import fcntl
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from facesift.core.errors import FacesiftError, one_line
from facesift.storage.files import replacing, writing_to

RecordT = TypeVar("RecordT")
SCRATCH_PREFIX = ".facesift-scratch-"
_LOCK, _DRAFTS = ".lock", f".{'[0-9a-f]' * 32}.tmp"  # as `replacing` names them


def write_record(path: Path, record: object) -> None:
    with replacing(path) as file:
        file.write(TypeAdapter(type(record)).dump_json(record, indent=2) + b"\n")


def publish_table(table: pa.Table, path: Path) -> None:
    with replacing(path) as file:
        pq.write_table(table, file, compression="zstd")


def read_record(path: Path, kind: type[RecordT], newest_version: int) -> RecordT:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > newest_version:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        return TypeAdapter(kind).validate_python(fields)
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = one_line(error)
        raise FacesiftError(f"Cannot read {path} ({cause}); restore it.") from error


@contextmanager
def owning(folder: Path, marker: str, *subfolders: str) -> Iterator[None]:
    """`folder` must be new, empty or already hold `marker`, and no other command may be in it.
    What a killed one left there and in its `subfolders` is cleared away."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        names = [entry.name for entry in folder.iterdir() if not entry.name.startswith(".")]
        if names and marker not in names:
            raise FacesiftError(
                f"{folder} holds other files ({names[0]}); choose another --output."
            )
        lock = (folder / _LOCK).open("w")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FacesiftError(f"Another command is writing to {folder}; wait for it.") from None
        for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(scratch, ignore_errors=True)
        for draft in [each for name in ("", *subfolders) for each in (folder / name).glob(_DRAFTS)]:
            draft.unlink()
        yield
