"""Photographs, and the animated WebP that FFmpeg cannot read, through Pillow."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageFile, TiffImagePlugin

from facesift.core.errors import TooLargeError, UnreadableError, VideoError, one_line
from facesift.core.records import Frame, Image, Indices
from facesift.core.settings import MAX_STILL_PIXELS, MAX_STILL_SIDE_PX, SMALLEST_MIN_FACE
from facesift.media.boxes import riff_chunks
from facesift.media.display import upright
from facesift.media.part import Part
from facesift.media.signatures import HEAD_BYTES, PICTURES, picture_format
from facesift.media.source import Source
from facesift.media.timeline import Seconds

# Pillow knows many more, and runs another program for some of them.
_FORMATS = (*PICTURES, "GIF")
_EXIF_MATRICES = {
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, 1, -1, 0),
    7: (0, -1, -1, 0),
    8: (0, -1, 1, 0),
}
_MOST_PAGES = 1000  # Pillow takes quadratic time to count a TIFF's
_STRIP_ROWS = 512
_TIFF_FLOATS = 3
_PAST_THE_LIMIT = (
    f"past the limit of {MAX_STILL_PIXELS // 10**6} megapixels or {MAX_STILL_SIDE_PX:,} px a side; "
    "screen a smaller copy"
)
_JPEG_END = re.compile(rb"\xff\xd9")
_BETWEEN_FRAMES_BYTES = 1024  # a camera's stream has headers there


class Stills(Part):
    """A picture, the pages of a TIFF, the views of an MPO, or the frames of a WebP."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._damage: str | None = None
        self._duration_s: float | None = None
        with _pillow_errors():
            image = _open(source)
            check_still_size(*image.size)
            self.holds_no_face = min(image.size) < SMALLEST_MIN_FACE
            is_animated = image.format == "GIF" or getattr(image, "is_animated", False)
            self.is_video = is_animated and image.format in ("GIF", "PNG")
            self.is_motion_jpeg = _is_bare_jpeg(image, source) and _next_size(source) == image.size
            if image.format == "WEBP" and is_animated:
                ends = np.cumsum(list(_webp_durations(source)))
                self._times, self._duration_s = np.append(0, ends[:-1]), float(ends[-1])
                self._pages = list(range(len(ends)))
            else:
                self._pages = self._find_pages(image) if image.format in ("TIFF", "MPO") else [0]
                self._times = np.arange(len(self._pages), dtype=np.float64)

    @property
    def times(self) -> Seconds:
        return self._times

    @property
    def duration_s(self) -> float | None:
        return self._duration_s

    @property
    def damage(self) -> str | None:
        return self._damage

    def close(self) -> None:
        """Nothing is held between calls."""

    def frames_at(self, indices: Indices) -> Iterator[Frame]:
        image, failure, found = None, None, False
        for index in indices.tolist():
            try:
                with _pillow_errors():
                    image = self._load(image or _open(self._source), self._pages[index])
                    shown = _as_shown(image)
            except VideoError as error:
                image, failure = None, failure or error
                self._damage = f"some of its pictures were left out: {failure}"
                continue
            found = True
            yield Frame(float(self._times[index]), shown, index)
        if failure and not found:
            raise failure

    def _load(self, image: PIL.Image.Image, page: int) -> PIL.Image.Image:
        image.seek(page + (image.format == "PSD"))  # Pillow counts a PSD's pictures from 1
        check_still_size(*image.size)
        try:
            image.load()
        except OSError:
            if image.format not in ("JPEG", "MPO", "PNG", "BMP"):
                raise
            self._damage = "the picture is damaged or cut short"
            with _taking_what_there_is():
                image = _open(self._source)
                image.seek(page)
                image.load()
            if image.entropy() == PIL.Image.new(image.mode, (1, 1)).entropy():  # one flat colour
                raise
        return image

    def _find_pages(self, image: PIL.Image.Image) -> list[int]:
        """A photo's further pictures are mostly its preview and gain map, which are not shown."""
        first, pages = (image.size, image.mode), [0]
        for page in range(1, _MOST_PAGES + 1):
            try:
                image.seek(page)
            except EOFError:
                return pages
            except Exception:  # an editor has dropped an MPO's further pictures, and not its list
                self._damage = "its later pages are damaged" if image.format == "TIFF" else None
                return pages
            if image.format == "TIFF" or (image.size, image.mode) == first:
                pages.append(page)
        self._damage = f"its pictures after the first {_MOST_PAGES:,} were left out"
        return pages[:_MOST_PAGES]


def check_still_size(width: int, height: int) -> None:
    if width * height > MAX_STILL_PIXELS or max(width, height) > MAX_STILL_SIDE_PX:
        raise TooLargeError(f"the picture is {width}x{height}, {_PAST_THE_LIMIT}")


def _open(source: Source) -> PIL.Image.Image:
    try:
        return PIL.Image.open(cast(BinaryIO, source.window(0)), formats=_FORMATS)
    except PIL.UnidentifiedImageError as error:
        name = picture_format(source.head(HEAD_BYTES)) or "GIF"
        if name == "TIFF" and (samples := _tiff_samples(source)):
            raise UnreadableError(
                f"this kind of TIFF of {samples} samples is not read; save it as JPEG or PNG"
            ) from error
        raise UnreadableError(
            f"the picture is damaged, or a rare kind of {name}; copy it again, or save it as JPEG"
        ) from error


def _tiff_samples(source: Source) -> str | None:
    with suppress(Exception):  # then its header is damaged
        tags = TiffImagePlugin.ImageFileDirectory_v2(
            source.head(16 if b"+" in source.head(4) else 8)
        )
        (file := source.window(0)).seek(tags.next)
        tags.load(cast(BinaryIO, file))
        is_float = _TIFF_FLOATS in tags.get(ExifTags.Base.SampleFormat, ())
        return f"{tags[ExifTags.Base.BitsPerSample][0]}-bit{' floating-point' * is_float}"
    return None


def _as_shown(image: PIL.Image.Image) -> Image:
    orientation = 1
    with suppress(Exception):  # a viewer shows a photo whose EXIF is damaged
        orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return upright(_rgb(image), *_EXIF_MATRICES.get(orientation, (1, 0, 0, 1)))


def _rgb(image: PIL.Image.Image) -> Image:
    """A strip at a time: each whole copy of a large photo takes most of a gigabyte."""
    white = None
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to white
        white = (
            65535 if image.mode.startswith("I;16") else np.nan_to_num(np.asarray(image)).max() or 1
        )
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _STRIP_ROWS):
        strip = image.crop((0, top, image.width, min(top + _STRIP_ROWS, image.height)))
        pixels[top : top + _STRIP_ROWS] = _in_eight_bits_on_white(strip, white)
    return pixels


def _in_eight_bits_on_white(image: PIL.Image.Image, white: float | None) -> Image:
    if white:
        values = np.nan_to_num(np.asarray(image, np.float32))
        image = PIL.Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        page = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(page, image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def _is_bare_jpeg(image: PIL.Image.Image, source: Source) -> bool:
    """Phones append gain maps and unblurred copies, and list them in MPF, XMP or a trailer."""
    has_list = {"mp", "xmp"} & image.info.keys() or source.at(source.size - 4, 4) == b"SEFT"
    return image.format == "JPEG" and not has_list


def _next_size(source: Source) -> tuple[int, int] | None:
    """Of the JPEG that follows this one. Its headers are stepped over: they hold a thumbnail."""
    place = 2
    while len(marker := source.at(place, 4)) == 4 and marker[0] == 0xFF and marker[1] != 0xDA:
        place += 1 if marker[1] == 0xFF else 2 + int.from_bytes(marker[2:])
    end, _ = next(source.find(_JPEG_END, start=place), (source.size, 0))
    gap = source.at(end, _BETWEEN_FRAMES_BYTES).find(b"\xff\xd8\xff")
    with suppress(VideoError), _pillow_errors():
        return _open(source.window(end + gap)).size if gap >= 0 else None
    return None


def _webp_durations(source: Source) -> Iterator[float]:
    """Pillow gives them only by decoding every frame."""
    end = 8 + int.from_bytes(source.at(4, 4), "little")
    for kind, chunk in riff_chunks(source.window(0, min(end, source.size))):
        if kind == b"ANMF" and len(duration := chunk.at(12, 3)) == 3:
            milliseconds = int.from_bytes(duration, "little")
            yield milliseconds / 1000 if milliseconds > 10 else 0.1  # as browsers play it


@contextmanager
def _taking_what_there_is() -> Iterator[None]:
    before, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, True
    try:
        yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = before


@contextmanager
def _pillow_errors() -> Iterator[None]:
    pillows_limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, MAX_STILL_PIXELS
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (MemoryError, VideoError):
        raise
    except PIL.Image.DecompressionBombError as error:
        raise TooLargeError(f"the picture is far {_PAST_THE_LIMIT}") from error
    except Exception as error:  # Pillow's parsers raise all kinds
        raise UnreadableError(
            f"the picture is damaged or of a rare kind ({one_line(error)}); copy it again, or "
            "save it as JPEG"
        ) from error
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = pillows_limit
