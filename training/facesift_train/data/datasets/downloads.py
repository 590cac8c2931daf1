"""Finding one's way in an unpacked download."""

import os
from collections.abc import Iterator
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.sources.selection import VIDEO_EXTENSIONS

_NAMES_SHOWN = 8


def key_of(path: Path, root: Path) -> str:
    return os.fsencode(os.path.relpath(path, root)).decode(errors="backslashreplace")


def child(folder: Path, *names: str) -> Path | None:
    """The entry with one of these names, in any letter case, and with spaces for underscores."""
    for entry in sorted(folder.iterdir()) if folder.is_dir() else []:
        if entry.name.lower().replace(" ", "_") in (name.lower() for name in names):
            return entry
    return None


def locate(folder: Path, *names: str, expected: str) -> Path:
    """`folder`, or the one inside it that unpacking made, whichever holds one of these names."""
    if not folder.is_dir():
        raise FacesiftError(f"{folder} is not a folder; check the path.")
    if child(folder, *names):
        return folder
    inner = [entry for entry in folder.iterdir() if child(entry, *names)]
    if len(inner) != 1:
        raise wrong_layout(folder, expected)
    return inner[0]


def wrong_layout(folder: Path, expected: str) -> FacesiftError:
    names = sorted(entry.name + "/" * entry.is_dir() for entry in folder.iterdir())
    found = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    return FacesiftError(
        f"Expected {expected} in {folder}, but found {found or 'nothing'}; "
        "give the folder that the download was unpacked into."
    )


def files_under(
    folder: Path | None, extensions: frozenset[str] | None = VIDEO_EXTENSIONS
) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True) if folder else []:
        looped = os.path.realpath(parent) in seen
        seen.add(os.path.realpath(parent))
        folders[:] = [] if looped else sorted(name for name in folders if name[0] != ".")
        for name in [] if looped else sorted(names):
            if name[0] != "." and (extensions is None or Path(name).suffix.lower() in extensions):
                yield Path(parent, name)
