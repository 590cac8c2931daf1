"""Noticing that a stored file has changed. Parquet's own checksums leave out its footer."""

import hashlib
import re

from facesift.core.errors import DamagedFileError

_DIGITS = 16
_IN_A_NAME = re.compile(rf"\.([0-9a-f]{{{_DIGITS}}})\.\w+$")


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


def named_with_checksum(name: str, data: bytes) -> str:
    stem, _, extension = name.rpartition(".")
    return f"{stem}.{checksum(data)}.{extension}"


def has_checksum(name: str) -> bool:
    """Files of results before format 3 have none."""
    return bool(_IN_A_NAME.search(name))


def check_against_name(path: str, data: bytes) -> None:
    if (stated := _IN_A_NAME.search(path)) and stated[1] != checksum(data):
        raise DamagedFileError(path, "it does not match the checksum in its name")
