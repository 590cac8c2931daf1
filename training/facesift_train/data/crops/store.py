"""Reading prepared crops."""

import hashlib
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.errors import FacesiftError
from facesift.core.records import Image, Indices
from facesift.core.settings import CROP
from facesift.evidence.motion.maps import motion_maps
from facesift.inference.inputs import FACES, MOTION, Input
from facesift_train.data.crops import layout
from facesift_train.data.crops.shards import read_crop
from facesift_train.data.samples import Split

Column = NDArray[Any]


class CropStore:
    """`videos` and `crops` are columns; `crops["video"]` is each crop's row of `videos`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.about = folder, layout.read_about(folder)
        if not self.about.finished:
            raise FacesiftError(f"{folder} is half prepared; run the same `prepare` again.")
        samples, index = layout.read_table(folder / layout.SAMPLES), layout.read_index(folder)
        index = index.filter(pc.is_in(index["key"], samples["key"])).sort_by("video")
        samples = samples.take(pc.index_in(index["key"], samples["key"]))
        self.videos: dict[str, Column] = {
            **{name: samples[name].to_numpy() for name in samples.column_names},
            **{name: index[name].to_numpy() for name in ("video", "status", "cause", "shard")},
        }
        nested = index["crops"].combine_chunks()
        flat = nested.flatten()
        self.crops: dict[str, Column] = {
            "video": pc.list_parent_indices(nested).to_numpy(),
            "points": flat.field("points").flatten().to_numpy().reshape(-1, 5, 2),
            **{
                name: flat.field(name).to_numpy() for name in layout.CROP_FIELDS if name != "points"
            },
        }

    @property
    def gives(self) -> Input:
        return MOTION if self.about.selection.bursts else FACES

    def of_crops(self, column: str) -> Column:
        """A column of `videos`, repeated for each crop."""
        values: Column = self.videos[column][self.crops["video"]]
        return values

    def in_split(self, split: Split) -> Indices:
        return np.flatnonzero((self.videos["split"] == split)[self.crops["video"]])

    def sources(self, split: Split) -> set[str]:
        """Names for this split's source videos that hold across compression levels."""
        family = re.sub(r"^(ffpp|dfd)-.*", r"\1", self.about.name)
        return {f"{family}/{g}" for g in self.videos["group"][self.videos["split"] == split]}

    def fingerprint(self) -> str:
        """It changes with anything that training or validation would read."""
        used = self.videos["split"] != Split.TEST
        names = ("video", "label", "split", "group")
        digest = hashlib.sha256(repr([self.videos[name][used].tolist() for name in names]).encode())
        for name in ("frame", "length", "masked"):
            digest.update(self.crops[name][used[self.crops["video"]]].tobytes())
        return digest.hexdigest()

    def for_training(self, label: int) -> Indices:
        """Without a mask, only a frame's largest face can be taken to share its video's label."""
        rows = self.in_split(Split.TRAIN)
        masked = self.crops["masked"][rows]
        by_video = (self.crops["face"][rows] == 0) & (self.of_crops("label")[rows] == label)
        return rows[np.flatnonzero(np.where(masked == layout.NO_MASK, by_video, masked == label))]

    def picture(self, row: int) -> Image:
        """As it is stored, except that another tool's face crop is brought to our size."""
        shard = self.videos["shard"][self.crops["video"][row]]
        image = read_crop(self.folder, shard, self.crops["offset"][row], self.crops["length"][row])
        if self.about.crop == layout.WILDDEEPFAKE_CROP:
            return np.asarray(cv2.resize(image, (CROP.size, CROP.size)))
        return image

    def burst(self, row: int) -> list[Image]:
        strip = self.picture(row)
        return np.split(strip, len(strip) // strip.shape[1])

    def model_input(self, row: int) -> Column:
        """What a bundle is given: the crop, the middle of a whole still, or a burst's maps."""
        if self.gives == MOTION:
            return motion_maps(self.burst(row))
        image = self.picture(row)
        top, left = ((side - CROP.size) // 2 for side in image.shape[:2])
        return image[top : top + CROP.size, left : left + CROP.size]
