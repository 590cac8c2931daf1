"""The only places that a caller may have the server read from."""

import os
from collections.abc import Sequence

from facesift.core.errors import FacesiftError
from facesift.storage.files import has_link
from facesift.storage.uris import (
    is_s3,
    path_to_uri,
    s3_uri,
    split_s3_uri,
    uri_to_path,
    without_secrets,
)


class AllowedPlaces:
    def __init__(self, prefixes: Sequence[str]) -> None:
        for prefix in prefixes:
            if not (split_s3_uri(prefix)[0] if is_s3(prefix) else os.path.isdir(prefix)):
                raise FacesiftError(
                    f"--allow takes a folder or an s3:// prefix, not {without_secrets(prefix)!r}."
                )
        # Whole names only: s3://b/in must not take in s3://b/internal.
        self._folders = tuple(f"{_resolved(prefix).rstrip('/')}/" for prefix in prefixes)

    def uri_of(self, name: str) -> str | None:
        """As a row would have it, or None if it lies elsewhere."""
        try:
            place = _resolved(name) if is_s3(name) or name.startswith("/") else ""
            name.encode()
        except (FacesiftError, ValueError):
            return None
        # A proxy on the way to S3 might act on the dots.
        if not place.startswith(self._folders) or ".." in place.split("/"):
            return None
        if is_s3(place):
            return place
        return None if has_link(place) else path_to_uri(place)  # realpath gives up at a loop

    def holds(self, uri: str) -> bool:
        """By its name alone."""
        return uri_to_path(uri).startswith(self._folders)


def _resolved(name: str) -> str:
    return s3_uri(*split_s3_uri(name)) if is_s3(name) else os.path.realpath(name)
