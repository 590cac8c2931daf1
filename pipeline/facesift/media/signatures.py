"""What a file's bytes say that it is. A job's driver asks too, so no decoder is imported here."""

import re
from enum import Enum, auto

HEAD_BYTES = 4096


class Kind(Enum):
    VIDEO = auto()
    IMAGE = auto()
    OTHER = auto()


def _pattern(*choices: bytes) -> re.Pattern[bytes]:
    return re.compile(b"|".join(choices), re.DOTALL)


# The starts of containers, by FFmpeg's names. Each is too long to turn up by chance, so it counts
# wherever it is found. Each begins with plain bytes, which is what makes a search fast.
CONTAINERS = {
    "mov": _pattern(rb"ftyp(?<=\0\0\0.ftyp)(?!jp2 |jpx |jxl )"),
    "matroska": _pattern(rb"\x1a\x45\xdf\xa3.{1,48}?\x42\x82.{1,8}?(?:webm|matroska)"),
    "avi": _pattern(rb"RIFF.{4}AVI LIST..\0\0hdrl"),
    "flv": _pattern(rb"FLV\x01.\0\0\0\x09"),
    "asf": _pattern(re.escape(bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c"))),
    "ogg": _pattern(rb"OggS\0\x02.{22}(?:\x80theora|OVP80)"),
    "nut": _pattern(rb"nut/multimedia container\0"),
    "mpegts": _pattern(
        rb"\x47\x40\0(?:[\x10-\x1f]|[\x30-\x3f](?:\0|.[\0\x80]\xff{0,180}))\0\0\xb0"
    ),
    "mpeg": _pattern(
        rb"\x01\xba(?<=\0\0\x01\xba)(?:[\x21-\x2f].{7}|[\x44-\x7f].{9}\xff{0,7})\0\0\x01\xbb"
    ),
}
BYTES_BEFORE = {"mov": 4, "mpeg": 2}  # what its pattern matches
REPEATING = {"mpegts", "mpeg"}  # these come again and again in one recording

_VIDEO = _pattern(
    rb"GIF8[79]a",
    rb"\x89PNG.*?acTL",
    rb"RIFF.{4}WEBPVP8X.{14}.*?ANIM",
    rb"\0...(?:moov|mdat|wide)",  # QuickTime, from before there was an ftyp
    rb"(?:.{4})?\x47(?:.{187}(?:.{4})?\x47){4}(?<!\x47\x47)",  # MPEG-TS, from between its tables
    rb"\0?\0\0\x01[\xb0\xb3\xba]",  # MPEG-4, MPEG-2, and a program stream
    rb"\0?\0\0\x01(?:[\x09\x27\x47\x67]|[\x40\x46]\x01).*?\0\0\x01[\x28\x42\x48\x68]",  # H.26x
    rb"\x06\x0e\x2b\x34\x02\x05",  # MXF
    rb"\x1f\x07\0[\x3f\xbf]",  # DV
    rb"\xb7\xd8\0\x20\x37\x49",  # WTV
    rb"DKIF\0|YUV4MPEG2 |\.RMF\0|DHAV[\xf0-\xfd]|DAHUA|IMKH",
)
# By Pillow's names.
PICTURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n",
    "WEBP": rb"RIFF.{4}WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "PSD": rb"8BPS\0[\x01\x02]",
    "PPM": rb"P[1-6]\s+(?:#[^\n]*\n\s*)*\d+\s+\d+\s|P7\nWIDTH ",
}
# A script that serves a picture may print blank lines first, and a download may keep its headers.
_PICTURE = _pattern(
    rb"(?:\xef\xbb\xbf)?\s*(?:(?:--|HTTP/)[\t\r\n -~]*?\n)?(?="
    + b"|".join(PICTURES.values())
    + b")"
)
_HEIF = _pattern(rb"\0\0\0.ftyp(?:.{4}){0,15}?(?:mif[12]|hei[cx]|avif)")
_SEQUENCE = _pattern(rb"\0\0\0.ftyp(?:.{4}){0,15}?(?:msf1|avis)")
_FORM = _pattern(rb"\s*(--[ -~]{1,70})\r?\n(?:[ -~]+\r?\n)*?(?i:content-disposition: *form-data)")
# Wrappings that change the bytes inside, so that nothing can be read in place.
_WRAPPINGS = {
    "a gzip file; unpack it": _pattern(rb"\x1f\x8b\x08"),
    "an archive; unpack it": _pattern(rb"PK\x03\x04|Rar!\x1a|7z\xbc\xaf"),
    "base64 text; decode it": _pattern(rb"\"?data:[ -~]{0,99}?base64,|[A-Za-z0-9+/\r\n]{1024}"),
    "an upload still in its chunked envelope; upload it again": _pattern(
        rb"[0-9a-fA-F]{2,8}(?:;chunk-signature=\w+)?\r\n[ -~]*[\0-\x08\x80-\xff]"
    ),
    "a web page, as from a failed download; copy it again": _pattern(
        rb"(?i:\s*<(?:!doctype html|html))"
    ),
}


def kind_of(head: bytes) -> Kind:
    """From the first `HEAD_BYTES` of a file."""
    if is_heif(head) and not is_heif_sequence(head):
        return Kind.IMAGE
    if _VIDEO.match(head) or any(start.search(head) for start in CONTAINERS.values()):
        return Kind.VIDEO
    return Kind.OTHER if picture_start(head) is None else Kind.IMAGE


def picture_start(head: bytes) -> int | None:
    found = _PICTURE.match(head)
    return found.end() if found else None


def picture_format(head: bytes) -> str | None:
    return next((name for name, start in PICTURES.items() if _pattern(start).match(head)), None)


def is_heif(head: bytes) -> bool:
    """HEIC and AVIF are both HEIF."""
    return bool(_HEIF.match(head))


def is_heif_sequence(head: bytes) -> bool:
    return bool(_SEQUENCE.match(head))


def form_boundary(head: bytes) -> bytes | None:
    found = _FORM.match(head)
    return found[1] if found else None


def wrapping_of(head: bytes) -> str | None:
    """What the file is, and the remedy."""
    return next((name for name, start in _WRAPPINGS.items() if start.match(head)), None)
