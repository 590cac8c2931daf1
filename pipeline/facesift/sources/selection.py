"""Which listed files are screened: by name where that will do, and otherwise by first bytes."""

import os
from collections import Counter
from collections.abc import Callable
from enum import Enum, StrEnum, auto

from facesift.core.records import Video
from facesift.media.signatures import Kind, kind_of

# A smaller file whose name says that it is unwanted is believed. A passed-over file has no row, so
# it is looked at again by every run, and in a bucket each look is a paid request.
DOUBTED_FROM_BYTES, DOUBTED_IN_A_BUCKET_FROM_BYTES = 2**14, 2**20


def _extensions(*families: str) -> frozenset[str]:
    return frozenset(f".{extension}" for family in families for extension in family.split())


VIDEO_EXTENSIONS = _extensions(
    "mp4 m4v mov qt f4v lrv ismv 3gp 3gpp 3g2 3gp2 insv mp",
    "mkv mk3d webm avi divx wmv asf wtv dvr-ms flv ogv ogm rm rmvb nut dav gif apng",
    "mpg mpeg mpe mpv m1v m2v m2p ts mts m2ts m2t trp vob vro mod tod mxf gxf dv dif",
    "y4m ivf h264 264 h265 265 hevc mjpeg mjpg avifs heics",
)
IMAGE_EXTENSIONS = _extensions(
    "jpg jpeg jpe jfif mpo png heic heif hif tif tiff bmp jp2 psd ppm pgm pnm",
    "jxl exr dpx qoi",  # not read, but each gets a row that says so
)
EITHER_EXTENSIONS = _extensions("webp avif")  # as often animated as not
# These begin as a video or a picture does, and are neither: sound, raw photos and archives.
LOOKALIKE_EXTENSIONS = _extensions(
    "m4a m4b m4p m4r mka weba wma 3ga",
    "dng cr2 cr3 nef nrw arw sr2 pef srw 3fr erf iiq",
    "zip tar docx xlsx pptx",
)
_OTHER_EXTENSIONS = LOOKALIKE_EXTENSIONS | _extensions(
    "txt md log json jsonl ndjson xml xmp aae yaml yml toml ini csv tsv parquet avro orc sql db",
    "srt vtt ass ssa sub idx nfo m3u m3u8 mpd html htm css js svg pdf doc xls ppt rtf eml",
    "mp3 aac ac3 wav flac opus oga aiff amr gz tgz bz2 xz zst 7z rar md5 sha1 sha256",
    "py sh npy npz pkl pt onnx ttf woff woff2 ico",
)
_KINDS = (
    dict.fromkeys(VIDEO_EXTENSIONS, Kind.VIDEO)
    | dict.fromkeys(IMAGE_EXTENSIONS, Kind.IMAGE)
    | dict.fromkeys(_OTHER_EXTENSIONS, Kind.OTHER)
)
# Longer than any extension: the end of a name such as "upload.3f9a1c77e2".
_LONGEST_EXTENSION = 10


def extension_of(name: str) -> str:
    """Empty for a name with none, such as "1700000000.123456" or "talk v1.2 final"."""
    extension = os.path.splitext(name.rstrip())[1].lower()
    letters = extension[1:]
    looks_real = letters.isalnum() and not letters.isdigit() and len(letters) < _LONGEST_EXTENSION
    return extension if looks_real or extension in VIDEO_EXTENSIONS else ""


def kind_by_extension(extension: str) -> Kind | None:
    """None for one that says nothing, such as ".bin"."""
    return _KINDS.get(extension)


def is_bookkeeping(name: str) -> bool:
    # macOS leaves ".DS_Store" in folders, and a "._clip.mp4" of metadata beside each clip.
    # An output has a "_facesift" in each of its tables.
    return name in (".DS_Store", "_facesift") or name.startswith("._")


class Media(StrEnum):
    VIDEOS = "videos"
    IMAGES = "images"
    ALL = "all"


class Choice(Enum):
    TAKE = auto()
    PASS_OVER = auto()
    LOOK = auto()


_WANTED = {
    Media.VIDEOS: {Kind.VIDEO},
    Media.IMAGES: {Kind.IMAGE},
    Media.ALL: {Kind.VIDEO, Kind.IMAGE},
}


class Selection:
    def __init__(self, media: Media = Media.ALL) -> None:
        self.media, self._wanted = media, _WANTED[media]
        self.passed_over: Counter[str] = Counter()  # by extension
        self.is_left_out: Callable[[str], bool] = lambda _uri: False  # and not even counted
        self.kind_in_results: Callable[[Video], Kind | None] = lambda _video: None

    def by_name(self, name: str, size: Callable[[], int], *, in_bucket: bool = False) -> Choice:
        extension = extension_of(name)
        kind = kind_by_extension(extension)
        if is_bookkeeping(name) or extension in LOOKALIKE_EXTENSIONS:
            return Choice.PASS_OVER
        is_either = not extension or extension in EITHER_EXTENSIONS
        if kind in self._wanted or (is_either and self.media is Media.ALL):
            return Choice.TAKE
        if kind is None:
            return Choice.LOOK
        if in_bucket and kind is not Kind.OTHER:
            return Choice.PASS_OVER
        doubted_from = DOUBTED_IN_A_BUCKET_FROM_BYTES if in_bucket else DOUBTED_FROM_BYTES
        return Choice.LOOK if size() >= doubted_from else Choice.PASS_OVER

    def was_screened(self, video: Video) -> bool:
        """By an earlier run, which found it to be of a wanted kind. It need not be read again."""
        return self.kind_in_results(video) in self._wanted

    def by_content(self, name: str, head: bytes) -> bool:
        kind = kind_of(head)
        # With no extension it may be a rare or a damaged video, and deserves a row.
        return (
            Kind.VIDEO if kind is Kind.OTHER and not extension_of(name) else kind
        ) in self._wanted

    def pass_over(self, name: str) -> None:
        self.passed_over[extension_of(name) or "other"] += 1


def describe_passed_over(passed_over: Counter[str]) -> str:
    kinds = [f"{count:,} {kind}" for kind, count in passed_over.most_common(6)]
    kinds += ["..."] * (len(passed_over) > len(kinds))
    total = f"{passed_over.total():,} other {'file' if passed_over.total() == 1 else 'files'}"
    return f"{total} passed over" + (f": {', '.join(kinds)}" if kinds else "")
