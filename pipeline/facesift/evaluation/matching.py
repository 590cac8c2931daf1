"""Finding the video that each of a user's labels means, and saying which labels cannot count."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.records import Cause, Indices, Status
from facesift.evaluation.labels import FAKE, Drawn, Labelled, read_labels
from facesift.evaluation.sampling import fairly_drawn
from facesift.evaluation.trained_videos import digests_of
from facesift.results.copies import COPY_COLUMNS, content_of
from facesift.storage.uris import path_to_uri, uri_to_path

_OUT_OF_REACH = {cause.value for cause in Cause if cause.status is Status.UNAVAILABLE}
Families = Callable[[list[dict[str, Any]]], Indices]  # a number for each video; edits share one


class Reason(StrEnum):
    UNMATCHED = "match no video"
    AMBIGUOUS = "match several videos; give more of the path"
    CONFLICTING = "call one video both real and fake"
    CHANGED = "are of another version of the file"
    ELSEWHERE = "are of videos screened only with another model or other settings"
    UNSCORED = "are of unscored videos"
    TRAINED_ON = "are of videos that the model was trained on"
    COPY = "are of copies of a video that counts already"
    BY_RANK = "were drawn by rank, which is a biased sample"
    OUT_OF_SAMPLE = "are of an earlier sample, or come after a video that was skipped"
    UNJUDGED = "are blank, because a sampled video could not be seen or must be labelled again"
    BLANK = "are blank"


@dataclass(frozen=True, kw_only=True)
class Matched:
    """The labelled videos, once each."""

    places: Indices  # among the rows
    is_fake: NDArray[np.bool_]
    groups: Indices  # videos that share one are not independent
    left_out: dict[Reason, list[Labelled]]
    # Other rows that were fairly drawn, but may be real or fake: unseen, changed or disputed.
    unjudged: Indices
    is_of_a_sample: bool  # one that facesift drew


def match_labels(
    path: Path,
    rows: pa.Table,
    known: set[str],
    trained_on: Set[str] = frozenset(),
    families: Families | None = None,
) -> Matched:
    """`trained_on` has the digests of a card.

    A name is looked up among all the `known` URIs, or an ambiguous one could pass for clear.
    """
    return match_labelled(read_labels(path), path.parent, rows, known, trained_on, families)


def match_labelled(
    labels: list[Labelled],
    beside: Path,
    rows: pa.Table,
    known: set[str],
    trained_on: Set[str],
    families: Families | None = None,
) -> Matched:
    """If the labels give no groups, each of `families` is one."""
    rows = rows.select([*COPY_COLUMNS, "score", "cause"])
    uris = rows["uri"].to_pylist()
    uris += known.difference(uris)
    # Cached, because every label may have one name, such as video.mp4, that every video has.
    find = cache(_Finder(uris, [label.path for label in labels], beside).find)
    left_out: dict[Reason, list[Labelled]] = {reason: [] for reason in Reason}
    by_video: defaultdict[int, list[Labelled]] = defaultdict(list)
    fair, drawn = fairly_drawn(labels), set[int]()
    is_of_a_sample = any(label.sample for label in fair)
    for label in labels:
        if label.label is None and not (label.drawn is Drawn.UNJUDGED and label in fair):
            left_out[Reason.BLANK].append(label)
        elif len(places := find(label.path)) != 1:
            left_out[Reason.AMBIGUOUS if places else Reason.UNMATCHED].append(label)
        elif places[0] >= len(rows):
            left_out[Reason.ELSEWHERE].append(label)
        else:
            given = by_video[places[0]]
            drawn.update(places if label in fair else ())
            if label.label is None:
                left_out[Reason.UNJUDGED].append(label)
            elif label.version not in ("", rows["version"][places[0]].as_py()):
                left_out[Reason.CHANGED].append(label)
            else:
                given.append(label)
    places = sorted(by_video)
    videos = dict(zip(places, rows.take(np.array(places, np.intp)).to_pylist(), strict=True))
    by_content: defaultdict[str, list[int]] = defaultdict(list)
    for place, video in videos.items():
        by_content[content_of(*(video[name] for name in COPY_COLUMNS))].append(place)
    kept, unjudged, trained = [], [], _trained(rows, videos.values(), trained_on)
    groups: dict[str | int, int] = {}
    for copies in by_content.values():
        place = next((copy for copy in copies if by_video[copy]), copies[0])
        given = [label for copy in copies for label in by_video[copy]]
        if videos[place]["score"] is None:
            left_out[Reason.UNSCORED] += given
            # It had a score when it was sampled, and a rerun has since found it out of reach.
            is_lost = is_of_a_sample and videos[place]["cause"] in _OUT_OF_REACH
            unjudged += [place] * (is_lost and place in drawn)
        elif any(videos[copy]["uri"] in trained for copy in copies):
            left_out[Reason.TRAINED_ON] += given
        elif reason := _why_not(given, fair):
            left_out[reason] += given
            unjudged += [place] * (not drawn.isdisjoint(copies))
        else:
            left_out[Reason.COPY] += given[len(by_video[place]) :]
            group = max(label.group.casefold() for label in given) or place
            kept.append((place, given[0].label == FAKE, groups.setdefault(group, len(groups))))
    table = np.array(kept, np.intp).reshape(-1, 3)
    if families and not any(label.group for label in labels):
        family = families([videos[place] for place, *_ in kept])
        table[:, 2] = np.unique(family, return_inverse=True)[1]
    return Matched(
        places=table[:, 0],
        is_fake=table[:, 1].astype(bool),
        groups=table[:, 2],
        left_out={
            why: sorted(each, key=attrgetter("line")) for why, each in left_out.items() if each
        },
        unjudged=np.array(unjudged, np.intp),
        is_of_a_sample=is_of_a_sample,
    )


def find_videos(names: list[str], uris: list[str]) -> list[list[int]]:
    """For each name, as a label would have it, the places of the URIs that it may mean."""
    return [*map(_Finder(uris, names, Path()).find, names)]


def _trained(rows: pa.Table, videos: Iterable[dict[str, Any]], trained_on: Set[str]) -> set[str]:
    """The URIs of those that the card knows. An older card may know only a copy, by its name."""
    videos = [*videos] if trained_on else []
    hashes = pa.array([video["sha256"] for video in videos if video["sha256"]], pa.string())
    copies = rows.filter(pc.is_in(rows["sha256"], hashes)).to_pylist()
    known = {
        row["sha256"] or row["uri"]
        for row in videos + copies
        if not trained_on.isdisjoint(digests_of(row["uri"], row["version"], row["sha256"]))
    }
    return {video["uri"] for video in videos if (video["sha256"] or video["uri"]) in known}


def _why_not(given: list[Labelled], fair: set[Labelled]) -> Reason | None:
    if len({label.label for label in given}) > 1:
        return Reason.CONFLICTING
    if fair.isdisjoint(given):
        by_rank = all(label.drawn is Drawn.RANK for label in given)
        return Reason.BY_RANK if by_rank else Reason.OUT_OF_SAMPLE
    return None


class _Finder:
    """A URI matches outright; a relative name matches the end of a path, strictly if it can."""

    def __init__(self, uris: list[str], names: Iterable[str], beside: Path) -> None:
        self._places = {uri: place for place, uri in enumerate(uris)}
        self._beside = beside
        # Only the endings that some label has, so that a million paths cost little.
        wanted = {_loose(name) for name in names if name not in self._places}
        self._by_ending: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        last_parts = {name.rpartition("/")[2] for name in wanted}
        for place, uri in enumerate(uris if wanted else ()):
            whole = _loose(uri)
            for form in {whole, os.path.splitext(whole)[0]}:
                if form.rpartition("/")[2] in last_parts:
                    parts = form.split("/")
                    for ending in wanted & {"/".join(parts[at:]) for at in range(len(parts))}:
                        self._by_ending[ending].append((place, uri))

    def find(self, name: str) -> list[int]:
        if name in self._places:
            return [self._places[name]]
        loose = self._by_ending.get(_loose(name), [])
        strict = [each for each in loose if each[1].endswith(f"/{_slashed(name)}")]
        if loose:
            return [place for place, _ in strict or loose]
        # A `uri` has its links resolved, and a label may go through one or start with "..".
        real = path_to_uri(os.path.realpath(self._beside / uri_to_path(name).replace("\0", "")))
        return [self._places[real]] if real in self._places else []


def _slashed(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def _loose(name: str) -> str:
    return unicodedata.normalize("NFKC", _slashed(name)).casefold().strip()
