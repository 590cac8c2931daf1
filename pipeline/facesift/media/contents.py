"""All that a file holds, found by its bytes: envelopes, joined recordings, tracks and photos."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from facesift.core.errors import TooLargeError, UnreadableError, VideoError
from facesift.media import signatures
from facesift.media.heif import HeifStills
from facesift.media.joins import (
    container_starts,
    cut_at,
    form_fields,
    runs_past_its_end,
    stream_changes,
)
from facesift.media.part import Part
from facesift.media.scan import check_duration
from facesift.media.source import Source
from facesift.media.stills import Stills
from facesift.media.track import Track

T = TypeVar("T")


@dataclass
class Contents:
    parts: list[Part] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on how it was read
    losses: list[VideoError] = field(default_factory=list)  # why something was left out
    played_s: float = 0  # tracks that run side by side count once

    def add(self, other: "Contents") -> "Contents":
        for part in other.parts:
            part.close()  # or memory would grow with their number
        self.parts += other.parts
        self.remarks += other.remarks
        self.losses += other.losses
        if self.played_s and other.played_s:
            check_duration(self.played_s + other.played_s)
        self.played_s += other.played_s
        return self


def contents_of(source: Source) -> Contents:
    """Raises a `VideoError` if nothing in it can be read."""
    boundary = signatures.form_boundary(source.head(signatures.HEAD_BYTES))
    found = _form(source, boundary) if boundary else _file(source)
    if not found.parts:
        raise found.losses[0]
    found.parts.sort(key=lambda part: part.duration_s is None)  # a video keeps its own times
    return found


def _form(source: Source, boundary: bytes) -> Contents:
    files = (
        body
        for headers, body in form_fields(source, boundary)
        if (b"filename" in headers and body.size)
        or signatures.kind_of(body.head(signatures.HEAD_BYTES)) is not signatures.Kind.OTHER
    )
    found = _each(_file, files)
    if not found.parts and not any(isinstance(each, TooLargeError) for each in found.losses):
        why = found.losses[0] if found.losses else "it holds no file; upload the file itself"
        raise UnreadableError(f"an upload still in its form envelope: {why}")
    found.remarks.append("it was read from inside the form envelope that it was uploaded in")
    return found


def _file(source: Source) -> Contents:
    head = source.head(signatures.HEAD_BYTES)
    wrapping = signatures.wrapping_of(head)
    # A zip file mostly stores a video as it is, and a web page may be junk before one.
    if wrapping and not head.lstrip().startswith((b"PK", b"<")):
        raise UnreadableError(f"not a video but {wrapping}")
    start = signatures.picture_start(head)
    is_heif = signatures.is_heif(head) and not signatures.is_heif_sequence(head)
    if start is not None or is_heif or head.startswith((b"GIF87a", b"GIF89a")):
        return _picture(source.window(start or 0), is_heif)
    return _video(source)


def _picture(source: Source, is_heif: bool) -> Contents:
    """A motion photo has a video after its picture, and so has a video that is disguised as one."""
    try:
        picture = HeifStills(source) if is_heif else Stills(source)
    except VideoError as error:
        found = _joined(source, container_starts(source))
        if not found.parts or isinstance(error, TooLargeError):
            found.losses.insert(0, error)
        return found
    is_disguise = isinstance(picture, Stills) and picture.holds_no_face
    if isinstance(picture, Stills) and not is_disguise:
        if picture.is_video:
            return _video(source)
        if picture.is_motion_jpeg:
            source.format_name = "mjpeg"
            return _recording(source)
    found = _joined(source, container_starts(source))
    if found.parts and is_disguise:
        found.remarks.append("the video is behind a tiny picture")
        return found
    if found.parts:
        found.remarks.append("it is a photo and a video, and both were screened")
    return found.add(Contents([picture]))


def _video(source: Source) -> Contents:
    """The whole file is searched for other recordings only if reading it gives cause."""
    try:
        first = Track(source)
    except UnreadableError as error:
        return _behind_something(source, error)
    if first.may_be_joined or runs_past_its_end(source, first.format_name):
        starts = container_starts(source, within=first.format_name)
        if not starts and first.format_name == "mpegts":
            starts = stream_changes(source)
        if starts and (found := _joined(source, [0, *starts])).played_s >= first.duration_s / 2:
            first.close()
            return found
    found = _tracks(first)
    if starts := container_starts(source, first.last_position, first.format_name):
        found.add(_joined(source, starts))
        found.remarks.append("other recordings follow the first")
    return found


def _behind_something(source: Source, error: UnreadableError) -> Contents:
    starts = container_starts(source)
    head = source.head(signatures.HEAD_BYTES)
    if starts and signatures.kind_of(head[: starts[0]]) is signatures.Kind.VIDEO:
        found = _joined(source, [0, *starts])
    else:
        found = _joined(source, starts)
        found.remarks += [
            f"the video follows {at:,} bytes that cannot be read" for at in starts[:1]
        ]
    if found.parts:
        return found
    wrapping = signatures.wrapping_of(head)
    raise UnreadableError(f"not a video but {wrapping}") if wrapping else error


def _joined(source: Source, starts: list[int]) -> Contents:
    found = _each(_recording, cut_at(source, starts))
    if len(starts) > 1:
        found.remarks.insert(0, f"it is {len(starts):,} recordings, joined")
    return found


def _recording(source: Source) -> Contents:
    return _tracks(Track(source))


def _tracks(first: Track) -> Contents:
    found = Contents([first], played_s=first.duration_s)
    found.add(_each(lambda scan: Contents([Track(first.source, scan)]), first.others.scans))
    found.losses += first.others.losses
    if len(found.parts) > 1:
        found.remarks.append(
            f"its {len(found.parts)} video tracks were screened as if played one after another"
        )
    if first.others.has_still:
        found.remarks.append("a track of one still picture was left out")
    return found


def _each(read: Callable[[T], Contents], pieces: Iterable[T]) -> Contents:
    """One that cannot be read does not cost the others their place."""
    found = Contents()
    for piece in pieces:
        try:
            more = read(piece)
        except VideoError as error:
            more = Contents(losses=[type(error)(*error.args)])  # less the frames that it refers to
        found.add(more)
    return found
