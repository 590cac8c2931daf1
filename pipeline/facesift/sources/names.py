"""Which names may be those of videos."""

import os
from collections import Counter

VIDEO_EXTENSIONS = frozenset(
    f".{extension}"
    for family in (
        "mp4 m4v mov qt f4v lrv ismv 3gp 3gpp 3g2 3gp2",
        "mkv mk3d webm avi divx wmv asf wtv dvr-ms flv ogv ogm rm rmvb nut dav gif",
        "mpg mpeg mpe mpv m1v m2v m2p ts mts m2ts m2t trp vob vro mod tod mxf gxf dv dif",
        "y4m ivf h264 264 h265 265 hevc",
    )
    for extension in family.split()
)
# Longer than any extension: the end of a name such as "upload.3f9a1c77e2".
_LONGEST_EXTENSION = 10


def extension_of(name: str) -> str:
    """Empty for a name with none, such as "1700000000.123456" or "talk v1.2 final"."""
    extension = os.path.splitext(name.rstrip())[1].lower()
    letters = extension[1:]
    looks_real = letters.isalnum() and not letters.isdigit() and len(letters) < _LONGEST_EXTENSION
    return extension if looks_real or extension in VIDEO_EXTENSIONS else ""


def may_be_video(name: str) -> bool:
    # macOS leaves ".DS_Store" in folders, and a "._clip.mp4" of metadata beside each clip.
    # An output has a "_facesift" in each of its tables.
    if name in (".DS_Store", "_facesift") or name.startswith("._"):
        return False
    return extension_of(name) in VIDEO_EXTENSIONS or not extension_of(name)


def describe_passed_over(passed_over: Counter[str]) -> str:
    kinds = [f"{count:,} {kind}" for kind, count in passed_over.most_common(6)]
    kinds += ["..."] * (len(passed_over) > len(kinds))
    total = f"{passed_over.total():,} other {'file' if passed_over.total() == 1 else 'files'}"
    return f"{total} passed over" + (f": {', '.join(kinds)}" if kinds else "")
