"""Rows for a learned model, estimated from those of its bases. No video is read."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from importlib import metadata
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit

from facesift.analysis.people import Faces, Span
from facesift.analysis.scores import video_scores
from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Floats, Indices
from facesift.evaluation.learning.cards import bases_of
from facesift.evaluation.learning.heads import HeadLayers
from facesift.evaluation.learning.stored_faces import FacesPart, embeddings_in
from facesift.inference.bundle import Bundle
from facesift.results import schema
from facesift.results.cards import save_card
from facesift.results.catalog import Catalog, Row
from facesift.results.queries import take_results
from facesift.results.rewriting import Rewriter, until_done
from facesift.storage.store import Store

_DETAIL = "estimated from embeddings"
_VIDEOS_PER_COMMIT, _FACES_PER_COMMIT = 5_000, 200_000
# Each video's latest row of any base, and whether the learned model lacks one that is as good.
_CANDIDATES = """
    WITH base AS (
        FROM videos WHERE model_hash IN ?
        QUALIFY row_number() OVER (PARTITION BY uri, settings_id ORDER BY committed_at DESC) = 1
    )
    SELECT *, NOT EXISTS (
        FROM videos AS own
        WHERE (own.model_hash, own.uri, own.settings_id) = (?, base.uri, base.settings_id)
        AND (own.committed_at >= base.committed_at
            OR own.score NOTNULL AND own.version = base.version)
    ) AS is_due FROM base
"""


@dataclass
class Reranked:
    estimated: int = 0
    unscored: int = 0  # they keep their status, which no head changes
    up_to_date: int = 0
    lost: int = 0  # scored, but their faces or embeddings are no longer stored


def rerank(
    store: Store, bundle: Bundle, on_progress: Callable[[int, int], None] = lambda *_: None
) -> Reranked:
    """Reads each table in one stream. It may be stopped, and run again to do what is left."""
    return until_done(lambda: _rerank(store, bundle, on_progress))


def _rerank(store: Store, bundle: Bundle, on_progress: Callable[[int, int], None]) -> Reranked:
    rewriter, card, bases = Rewriter(store), bundle.card, bases_of(bundle.card)
    if not bases:
        raise FacesiftError(
            f"The model {card.name!r} was not made by `facesift learn`, so no stored embeddings "
            "are its own; use `facesift screen` with it."
        )
    candidates = Catalog(store, schema.VIDEOS.names).query(_CANDIDATES, bases, card.sha256)
    if not len(candidates):
        raise FacesiftError(
            f"{store.location()} has no results of the model that {card.name!r} was learned "
            f"from ({bases[0][:12]}); screen with either of them."
        )
    work = candidates.filter(candidates["is_due"]).select(schema.VIDEOS.names).combine_chunks()
    estimates = _Estimates(rewriter, bundle, lambda done: on_progress(done, len(work)))
    save_card(store, card)
    try:
        _estimate(store, work, estimates)
    except OSError as error:
        raise FacesiftError(
            f"Cannot keep the embeddings in the temporary folder ({error}); free some space there "
            "or set TMPDIR, then run `facesift rerank`."
        ) from error
    for row in work.filter(work["score"].is_null()).to_pylist():
        estimates.copy(row)
    estimates.commit()
    done = estimates.done
    done.up_to_date, done.lost = (
        len(candidates) - len(work),
        len(work) - done.estimated - done.unscored,
    )
    return done


def _estimate(store: Store, work: pa.Table, estimates: "_Estimates") -> None:
    """The embeddings wait in a temporary file for their faces, which are in other files."""
    rows = {result_id: at for at, result_id in enumerate(work["result_id"].to_pylist())}
    with TemporaryFile() as waiting:
        offsets = {}
        for part in take_results(store, schema.EMBEDDINGS_FOLDER, set(rows)):
            for result_id, embeddings in embeddings_in(part):
                offsets[result_id] = waiting.tell()
                np.save(waiting, embeddings.astype(np.float16))
        for faces in map(FacesPart, take_results(store, schema.FACES_FOLDER, set(offsets))):
            for result_id, places in faces.results():
                waiting.seek(offsets[result_id])
                (row,) = work.slice(rows[result_id], 1).to_pylist()
                estimates.add(row, np.load(waiting).astype(np.float32), faces, places)
            estimates.leave(faces)


class _Estimates:
    def __init__(
        self, rewriter: Rewriter, bundle: Bundle, on_commit: Callable[[int], None]
    ) -> None:
        self.done = Reranked()
        self._rewriter, self._card, self._on_commit = rewriter, bundle.card, on_commit
        self._head, self._release = HeadLayers(bundle).head, metadata.version("facesift")
        self._videos: list[Row] = []
        self._embeddings: list[Row] = []
        self._faces: list[pa.Table] = []
        self._of_part: list[tuple[str, Indices, Floats, Floats]] = []

    def add(self, old: Row, embeddings: Floats, faces: FacesPart, places: slice) -> None:
        video, tracks = faces.with_embeddings(places, embeddings), faces.tracks[places]
        log_odds = video.face_log_odds(self._head)
        motion_log_odds = self._head.motion_log_odds(embeddings)[video.tracks]
        scores, motion = expit(log_odds), expit(motion_log_odds)
        appearance = expit(log_odds - np.nan_to_num(motion_log_odds))
        row = self._successor(old) | _findings(old, faces.table[places], scores)
        usual = ~video.is_closer_look
        row |= video_scores(
            video.times_s[usual], video.tracks[usual], appearance[usual], motion[usual]
        )
        if old["cause"] != Cause.ESTIMATED:
            detail = "; ".join(filter(None, (old["detail"], _DETAIL)))
            row |= {"cause": Cause.ESTIMATED, "detail": detail}
        keys = {name: row[name] for name in ("result_id", "uri", "model")}
        self._embeddings += [
            keys | {"track": track, "embedding": embedding}
            for track, embedding in zip(np.unique(tracks), embeddings, strict=True)
        ]
        rows = np.arange(places.start, places.stop)
        self._of_part.append((row["result_id"], rows, scores, motion))
        self._videos.append(row)
        self.done.estimated += 1

    def leave(self, faces: FacesPart) -> None:
        """Once all that is wanted of that file has been added."""
        if not self._of_part:
            return
        result_ids, places, scores, motion = zip(*self._of_part, strict=True)
        own, self._of_part = faces.table.take(np.concatenate(places)), []
        changed = {
            "result_id": pa.array(result_ids).take(
                np.repeat(np.arange(len(places)), [*map(len, places)])
            ),
            "model": pa.repeat(self._card.name, len(own)),
            "score": np.concatenate(scores),
            "motion_score": pa.array(np.concatenate(motion), from_pandas=True),  # NaN is null
        }
        columns = dict(zip(own.column_names, own.columns, strict=True))
        self._faces.append(pa.table(columns | changed, schema.FACES))
        if (
            len(self._videos) >= _VIDEOS_PER_COMMIT
            or sum(map(len, self._faces)) >= _FACES_PER_COMMIT
        ):
            self.commit()

    def copy(self, old: Row) -> None:
        self._videos.append(self._successor(old))
        self.done.unscored += 1
        if len(self._videos) >= _VIDEOS_PER_COMMIT:
            self.commit()

    def commit(self) -> None:
        tables = {
            schema.FACES_FOLDER: pa.concat_tables([schema.FACES.empty_table(), *self._faces]),
            schema.EMBEDDINGS_FOLDER: pa.Table.from_pylist(self._embeddings, schema.EMBEDDINGS),
            # Last, since it is what makes the others count.
            schema.VIDEOS_FOLDER: pa.Table.from_pylist(self._videos, schema.VIDEOS),
        }
        self._videos, self._embeddings, self._faces = [], [], []
        for name, rows in tables.items():
            if len(rows):
                self._rewriter.write(name, rows.combine_chunks())
        self._on_commit(self.done.estimated + self.done.unscored)

    def _successor(self, old: Row) -> Row:
        return old | {
            "result_id": uuid.uuid4().hex,
            "model": self._card.name,
            "model_hash": self._card.sha256,
            # Only just later, so that a true score which a job commits meanwhile stays current.
            "committed_at": old["committed_at"] + timedelta(microseconds=1),
            "facesift_version": self._release,
            **dict.fromkeys(("decode_s", "detect_s", "score_s")),
        }


def _findings(old: Row, stored: pa.Table, scores: Floats) -> dict[str, Any]:
    faces = Faces(
        times_s=stored["time_s"].to_numpy(),
        tracks=stored["track"].to_numpy(),
        boxes=np.stack([stored[name].to_numpy() for name in schema.BOX_COLUMNS], axis=1),
        scores=scores,
        flaws=stored["flaw"].to_pylist(),
        fadings=stored["fading"].fill_null(0).to_numpy(),
        row=old,
    )

    def span_of(chosen: Indices) -> Span:
        """The times of frames with no face are not stored, so frames are taken to be even."""
        if not old["duration_s"]:
            return None, None
        frames_a_face = (old["faces_found"] or len(scores)) / len(scores)
        reach_s = frames_a_face * old["duration_s"] / old["frames_sampled"] / 2
        first_s, last_s = faces.times_s[chosen[[0, -1]]]
        return max(0, first_s - reach_s), max(last_s, min(old["duration_s"], last_s + reach_s))

    return faces.findings(span_of) | {"doubt": old["doubt"]}  # no head changes that
