"""Results folders built without a job, and the commands that read them, run in this process."""

import io
from contextlib import redirect_stdout
from dataclasses import replace

from facesift.cli import app
from facesift.core.records import Result, ScoredFace, Status, Task, Video
from facesift.core.retry import Retry
from facesift.core.settings import Settings
from facesift.inference.bundle import Card
from facesift.inference.choice import choose_models
from facesift.jobs.handler import TaskHandler
from facesift.jobs.ledger import Ledger
from facesift.results.cards import save_card
from facesift.results.catalog import Catalog
from facesift.results.writer import ResultWriter, prepare_output
from facesift.storage.s3 import S3
from facesift.storage.store import LocalStore, open_store, version_of


def facesift(*words):
    """What it prints. A FacesiftError is raised."""
    with redirect_stdout(io.StringIO()) as printed:
        app([str(word) for word in words], standalone_mode=False)
    return printed.getvalue()


def current_rows(store):
    return Catalog(store).query("FROM videos ORDER BY uri")


def card_of(name, weights=None):
    sha256 = (weights or name).encode().hex().ljust(64, "0")
    return Card(name=name, sha256=sha256, crop={}, trained_on=["nothing"], terms="none")


CARD = card_of("m")


def new_ledger(store):
    return Ledger(store, [CARD], Settings(), 60, S3(Retry()))


def commit(dest, card, results, **settings):
    """`results` are pairs of a Video and its Result."""
    store = open_store(dest)
    prepare_output(store)
    save_card(store, card)
    writer = ResultWriter(store, Settings(**settings), 60)
    for video, result in results:
        writer.add(video, card, result)
    writer.commit()
    return dest


def write_scores(dest, scores, *, model="m", weights=None, sha256=None, version="1-1", **settings):
    """`scores` maps a uri to its score, to a pair of score and peak, or to None."""
    results = [(Video(uri, version), _result(score)) for uri, score in scores.items()]
    card = card_of(model, weights)
    return commit(dest, replace(card, sha256=sha256 or card.sha256), results, **settings)


def write_copies(dest, videos, model="m"):
    """`videos` maps a uri to its score and its sha256."""
    results = [
        (Video(uri, "1-1"), replace(_result(score), sha256=sha256))
        for uri, (score, sha256) in videos.items()
    ]
    return commit(dest, card_of(model), results)


def _result(score):
    if score is None:
        return Result(status=Status.NO_FACE, detail="no face")
    score, peak = score if isinstance(score, tuple) else (score, score)
    return Result(
        status=Status.SCORED,
        score=score,
        frames_sampled=1,
        frames_scored=1,
        peak_score=peak,
        peak_track=0,
        peak_start_s=0,
        peak_end_s=2,
        face_px=50,
        covered_s=2,
        longest_gap_s=1,
        duration_s=2,
        width=100,
        height=100,
        faces=[ScoredFace(1, 0, [10, 10, 60, 60], score)],
    )


def screen_into(dest, paths, model, **settings):
    (chosen,) = choose_models([model])
    screener, weights = TaskHandler([chosen], Settings(**settings)), chosen.card.sha256
    videos = [Video(str(path), version_of(path)) for path in paths]
    results = [(video, screener(Task(video, (weights,)))[weights]) for video in videos]
    commit(dest, chosen.card, results, **settings)
    return [result for _, result in results]


class Interrupted(LocalStore):
    """Something else happens just before its nth write, move or deletion of a file."""

    def __init__(self, folder, step, event):
        super().__init__(folder)
        self._left, self._event = step, event

    @property
    def has_happened(self):
        return self._left < 0

    def _step(self):
        self._left -= 1
        if self._left == -1:
            self._event()

    def write(self, name, data):
        self._step()
        super().write(name, data)

    def move(self, name, to):
        self._step()
        super().move(name, to)

    def delete(self, names):
        for name in names:
            self._step()
            super().delete([name])


def write_labels(path, rows, header="path,label"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path
