"""Shards: PNG files end to end. Each worker appends to its own."""

import os
import uuid
from pathlib import Path

import cv2
import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.records import Image
from facesift.storage.files import writing_to
from facesift_train.data.crops.layout import SHARDS

_SHARD_BYTES = 2**30


class ShardWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.name = ""
        self._size = _SHARD_BYTES

    def begin_video(self) -> None:
        """A video's crops stay in one shard."""
        if self._size >= _SHARD_BYTES:
            self.name, self._size = f"{uuid.uuid4().hex}.pngs", 0

    def append(self, image: Image) -> dict[str, int]:
        data = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
        with writing_to(self._folder), self._path.open("ab") as file:
            offset = file.tell()
            file.write(data)
        self._size = offset + len(data)
        return {"offset": offset, "length": len(data)}

    def sync(self) -> None:
        """Before the index points to anything."""
        if self._size:
            with writing_to(self._folder), self._path.open("ab") as file:
                os.fsync(file.fileno())

    @property
    def _path(self) -> Path:
        return self._folder / SHARDS / self.name


def read_crop(folder: Path, shard: str, offset: int, length: int) -> Image:
    path = folder / SHARDS / shard
    try:
        image = decode_still(np.fromfile(path, np.uint8, length, offset=offset).tobytes())
    except (OSError, ValueError):
        image = None
    if image is None:
        raise FacesiftError(f"{path} is missing or damaged; remove it and run `prepare` again.")
    return image


def decode_still(data: bytes) -> Image | None:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    return None if image is None else np.asarray(image)
