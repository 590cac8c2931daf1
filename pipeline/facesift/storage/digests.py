"""The SHA-256 of an input: of all its bytes, or none."""

import hashlib
import os
from typing import BinaryIO

from facesift.storage.files import unavailable
from facesift.storage.s3_file import S3File

# Screening reads little of a long film, and reading all of one must not cost it its deadline.
_LARGEST_BYTES = 2 * 2**30
_CHUNK_BYTES = 2**18


def sha256_of(file: BinaryIO | S3File) -> str | None:
    """None for a file too large to be read for this alone. It is left at its start."""
    if isinstance(file, S3File) and not file.is_fetched_whole:
        return file.stored_sha256()
    try:
        size, digest = file.seek(0, os.SEEK_END), hashlib.sha256()
        file.seek(0)
        if size > _LARGEST_BYTES:
            return None
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
        file.seek(0)
    except OSError as error:
        raise unavailable(error) from error
    return digest.hexdigest()
