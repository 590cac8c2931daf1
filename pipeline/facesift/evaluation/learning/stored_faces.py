"""What results keep of a video's faces, and the scores that another head would give them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

from facesift.analysis.scores import clipped, log_odds, video_score
from facesift.core.errors import DamagedFileError
from facesift.core.records import Floats, Indices
from facesift.evaluation.learning.heads import Head
from facesift.results import schema
from facesift.results.queries import rows_of_each_result, take_results
from facesift.storage.store import Store


@dataclass(frozen=True)
class StoredFaces:
    """One video's scored faces in order of time, and its tracks in order of number."""

    times_s: Floats
    tracks: Indices  # each face's, as a place among the tracks
    log_odds: Floats  # each face's
    embeddings: Floats  # [tracks, D]
    is_closer_look: NDArray[np.bool_]  # of each face

    @property
    def faces_per_track(self) -> Indices:
        return np.bincount(self.tracks)

    @property
    def track_log_odds(self) -> Floats:
        return np.bincount(self.tracks, self.log_odds) / self.faces_per_track

    def face_log_odds(self, head: Head) -> Floats:
        """A track's mean log-odds are exact. Each face keeps its old distance from that mean."""
        shifts = head.log_odds(self.embeddings) - self.track_log_odds
        return self.log_odds + shifts[self.tracks]

    def face_scores(self, head: Head) -> Floats:
        scores: Floats = expit(self.face_log_odds(head))
        return scores

    def video_score(self, face_scores: Floats) -> float:
        usual = ~self.is_closer_look
        return video_score(self.times_s[usual], self.tracks[usual], face_scores[usual])


def read_stored_faces(store: Store, result_ids: Sequence[str]) -> list[StoredFaces]:
    embeddings = {
        result_id: vectors
        for part in take_results(store, schema.EMBEDDINGS_FOLDER, set(result_ids))
        for result_id, vectors in embeddings_in(part)
    }
    found = {
        result_id: faces.with_embeddings(rows, embeddings[result_id])
        for faces in map(FacesPart, take_results(store, schema.FACES_FOLDER, set(embeddings)))
        for result_id, rows in faces.results()
    }
    if lost := len(set(result_ids) - found.keys()):
        how = f"the faces or embeddings of {lost:,} videos are missing"
        raise DamagedFileError(store.location(), how)
    return [found[each] for each in result_ids]


def embeddings_in(part: pa.Table) -> Iterator[tuple[str, Floats]]:
    """Each result's, in order of track."""
    part = part.sort_by([("result_id", "ascending"), ("track", "ascending")])
    for result_id, rows in rows_of_each_result(part):
        lists = part["embedding"][rows].combine_chunks()
        yield result_id, lists.flatten().to_numpy().reshape(len(lists), -1)


class FacesPart:
    """One file of the faces table. A result is never split between files."""

    def __init__(self, part: pa.Table) -> None:
        self.table = part.sort_by([("result_id", "ascending"), ("time_s", "ascending")])
        self._times_s, self.tracks, scores = (
            self.table[name].to_numpy() for name in ("time_s", "track", "score")
        )
        self._looks = self.table["closer_look"].fill_null(False).to_numpy()
        self._log_odds = log_odds(clipped(scores))

    def results(self) -> Iterator[tuple[str, slice]]:
        return rows_of_each_result(self.table)

    def with_embeddings(self, rows: slice, embeddings: Floats) -> StoredFaces:
        tracks = np.unique(self.tracks[rows], return_inverse=True)[1]
        # Copies, or each would keep its whole file in memory.
        times_s, odds = self._times_s[rows].copy(), self._log_odds[rows].copy()
        looks = self._looks[rows].copy()
        return StoredFaces(times_s, tracks, odds, embeddings.copy(), looks)
