"""Which listed files are screened: by name where that will do, and otherwise by first bytes."""

from collections import Counter
from collections.abc import Callable
from enum import Enum, StrEnum, auto

from facesift.core.records import Video
from facesift.media.signatures import Kind, kind_of
from facesift.sources.names import (
    EITHER_EXTENSIONS,
    LOOKALIKE_EXTENSIONS,
    extension_of,
    is_bookkeeping,
    kind_by_extension,
)

# A smaller file whose name says that it is unwanted is believed. A passed-over file has no row, so
# it is looked at again by every run, and in a bucket each look is a paid request.
DOUBTED_FROM_BYTES, DOUBTED_IN_A_BUCKET_FROM_BYTES = 2**14, 2**20


class Media(StrEnum):
    VIDEOS = "videos"
    IMAGES = "images"
    ALL = "all"


class Verdict(Enum):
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

    def by_name(self, name: str, size: Callable[[], int], *, in_bucket: bool = False) -> Verdict:
        extension = extension_of(name)
        kind = kind_by_extension(extension)
        if is_bookkeeping(name) or extension in LOOKALIKE_EXTENSIONS:
            return Verdict.PASS_OVER
        is_either = not extension or extension in EITHER_EXTENSIONS
        if kind in self._wanted or (is_either and self.media is Media.ALL):
            return Verdict.TAKE
        if kind is None:
            return Verdict.LOOK
        if in_bucket and kind is not Kind.OTHER:
            return Verdict.PASS_OVER
        doubted_from = DOUBTED_IN_A_BUCKET_FROM_BYTES if in_bucket else DOUBTED_FROM_BYTES
        return Verdict.LOOK if size() >= doubted_from else Verdict.PASS_OVER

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
