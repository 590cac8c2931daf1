"""One sample in, its crops written to a shard and its index rows out. This runs in a worker."""

import tarfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np

from facesift.core.errors import UnreadableError, VideoError
from facesift.core.records import Face, Frame, Image, Indices, Status
from facesift.core.settings import Settings
from facesift.evidence.motion.bursts import cut_bursts
from facesift.faces.crop import TEMPLATE, crop_face, similarity
from facesift.faces.extraction import FaceExtractor
from facesift.faces.finder import FaceFinder
from facesift.media.container import as_source
from facesift.media.reader import VideoReader, open_video
from facesift.media.timeline import spread
from facesift.storage.files import open_regular
from facesift.storage.inputs import sha256_of
from facesift_train.data.crops import layout
from facesift_train.data.crops.layout import Selection
from facesift_train.data.crops.shards import ShardWriter, decode_still
from facesift_train.data.samples import STILL_EXTENSIONS, Kind, Sample

Row = dict[str, Any]
PREPARED = "prepared"
# Shares of a face's box that the mask covers.
_FORGED_FROM, _GENUINE_UNTIL = 0.25, 0.02


class Extractor:
    def __init__(self, folder: Path, selection: Selection) -> None:
        self._extractor = FaceExtractor(Settings(min_face=selection.min_face))
        self._selection, self._finder, self._shard = selection, FaceFinder(), ShardWriter(folder)

    def __call__(self, sample: Sample) -> list[Row]:
        self._shard.begin_video()
        read = {Kind.VIDEO: self._video, Kind.STILL: self._still, Kind.ARCHIVE: self._archive}
        try:
            rows = read[sample.kind](sample)
        except VideoError as error:
            return [failed_row(sample, error.cause.status, str(error))]
        self._shard.sync()
        return rows

    def _row(self, video: str, crops: list[Row], cause: str | None = None) -> Row:
        status = PREPARED if crops else Status.NO_FACE
        stored = {"shard": self._shard.name, "crops": crops}
        return {"video": video, "status": status, "cause": cause, **stored}

    def _video(self, sample: Sample) -> list[Row]:
        crops, faces_of = [], self._extractor.for_video()
        with ExitStack() as stack:
            video = stack.enter_context(open_video(sample.path))
            masks = stack.enter_context(open_video(sample.mask)) if sample.mask else None
            for frame in self._frames(video):
                mask = None if masks is None else _mask_at(masks, frame.index)
                seen, bursts = faces_of(frame), None
                if self._selection.bursts:
                    bursts = cut_bursts(frame, dict(enumerate(seen.points)))
                crops += self._crops(frame.image, seen.faces, frame.index, mask, bursts)
            sha256 = sha256_of(stack.enter_context(open_regular(sample.path)))
            return [self._row(sample.key, crops, video.damage) | {"sha256": sha256}]

    def _frames(self, video: VideoReader) -> Iterator[Frame]:
        """By index, which masks and the store's rows go by."""
        if self._selection.frames:
            return video.frames_at(video.spread(self._selection.frames))
        return video.frames_at(self._places(len(video)))

    def _still(self, sample: Sample) -> list[Row]:
        with open_regular(sample.path) as file, as_source(file) as source:
            image = _decoded(source.head(source.size), "it")
        if self._selection.find_faces and sample.cut_close:
            return [self._row(sample.key, self._close_up(image))]
        if self._selection.find_faces:
            faces = self._extractor.for_video()(Frame(0, image, 0)).faces
            return [self._row(sample.key, self._crops(image, faces, 0, None))]
        return [self._row(sample.key, [self._whole(resize_short_side(image), 0)])]

    def _archive(self, sample: Sample) -> list[Row]:
        crops: defaultdict[str, list[Row]] = defaultdict(list)
        with open_regular(sample.path):
            try:
                with tarfile.open(sample.path) as archive:  # plain or gzip, whatever its name
                    for sequence, frame, member in self._members(archive):
                        file = archive.extractfile(member)
                        image = _decoded(file.read() if file else b"", member.name)
                        crops[sequence].append(self._whole(image, frame))
            except (tarfile.TarError, EOFError, OSError) as error:
                raise UnreadableError(f"the archive is damaged ({error}); copy it again") from error
        if not crops:
            raise UnreadableError("the archive holds no pictures")
        return [
            self._row(f"{sample.key}/{name}", sorted(each, key=lambda crop: crop["frame"]))
            for name, each in crops.items()
        ]

    def _members(self, archive: tarfile.TarFile) -> list[tuple[str, int, tarfile.TarInfo]]:
        sequences = defaultdict(list)
        for member in archive:
            path = PurePosixPath(member.name)
            if member.isfile() and path.suffix.lower() in STILL_EXTENSIONS and path.stem.isdigit():
                sequences[ascii(path.parent.name)[1:-1]].append((int(path.stem), member))
        chosen: list[tuple[str, int, tarfile.TarInfo]] = []
        for name, frames in sequences.items():
            frames.sort(key=lambda frame: frame[0])  # the names are numbers with no padding
            chosen += [(name, *frames[place]) for place in map(int, self._places(len(frames)))]
        return sorted(chosen, key=lambda each: each[2].offset)  # gzip only reads forwards

    def _places(self, length: int) -> Indices:
        if self._selection.frames:
            return spread(np.arange(length, dtype=float), length, self._selection.frames)
        return np.arange(0, length, self._selection.every)

    def _whole(self, image: Image, frame: int) -> Row:
        about = {"frame": frame, "face": 0, "masked": layout.NO_MASK, "confidence": 1, "detail": 1}
        return self._shard.append(image) | about | {"points": TEMPLATE.ravel().tolist()}

    def _close_up(self, image: Image) -> list[Row]:
        """Mirrored at its edges, where the crop would otherwise be black."""
        margin = len(image) // 4
        padded = np.pad(image, [(margin, margin), (margin, margin), (0, 0)], "symmetric")
        return self._crops(padded, self._finder.find(padded, len(image) / 2)[:1], 0, None)

    def _crops(
        self,
        image: Image,
        faces: list[Face],
        frame: int,
        mask: Image | None,
        bursts: dict[int, list[Image]] | None = None,
    ) -> list[Row]:
        rows = []
        for place in range(len(faces)) if bursts is None else bursts:
            face = faces[place]
            matrix = similarity(face.points, TEMPLATE)
            crop = np.vstack(bursts[place]) if bursts else crop_face(image, face.points)
            rows.append(
                {
                    **self._shard.append(crop),
                    "frame": frame,
                    "face": place,
                    "masked": layout.NO_MASK if mask is None else _judge(face, image, mask),
                    "confidence": face.confidence,
                    "detail": 1 / float(np.hypot(*matrix[:, 0])),
                    "points": (face.points @ matrix[:, :2].T + matrix[:, 2]).ravel().tolist(),
                }
            )
        return rows


def failed_row(sample: Sample, status: Status, cause: str) -> Row:
    return {"video": sample.key, "status": status, "cause": cause, "shard": "", "crops": []}


def resize_short_side(image: Image) -> Image:
    scale = layout.STILL_SHORT_SIDE / min(image.shape[:2])
    size = [round(side * scale) for side in image.shape[1::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size, interpolation=method))


def _decoded(data: bytes, name: str) -> Image:
    image = decode_still(data)
    if image is None:
        raise UnreadableError(f"{ascii(name)[1:-1]} is not a picture, or is damaged; copy it again")
    return image


def _mask_at(masks: VideoReader, index: int) -> Image:
    mask = masks.frame_at(index)
    return mask.image if mask else np.zeros((1, 1, 3), np.uint8)


def _judge(face: Face, image: Image, mask: Image) -> int:
    marked = mask[..., 0] > 127  # masks are lossy videos
    if not marked.any():
        return layout.UNSURE  # a forged video's mask can be empty, which says nothing
    to_mask = np.tile(np.divide(mask.shape[1::-1], image.shape[1::-1]), 2)
    left, top, right, bottom = np.maximum(face.box * to_mask, 0).astype(int)
    share = marked[top : bottom + 1, left : right + 1].mean()
    if share >= _FORGED_FROM:
        return layout.FORGED
    return layout.GENUINE if share <= _GENUINE_UNTIL else layout.UNSURE
