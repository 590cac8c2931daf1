"""What a file's name says that it is."""

import os

from facesift.media.signatures import Kind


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
