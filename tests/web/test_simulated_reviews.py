"""Seeded teams of reviewers set a threshold while their archive is disturbed.

Real videos' scores are uniform from 0 to 1, so a threshold's true false-alarm rate is 1 less it.
Reviewers are right unless they see a score. SIMULATED_REVIEWS=500 runs more teams.
"""

import hashlib
import os
import random
import shutil
import uuid
from contextlib import ExitStack, chdir, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from fastapi import HTTPException, Request
from scipy import stats

from facesift import FacesiftError
from facesift.core.records import Video
from facesift.jobs.options import JobOptions
from facesift.results.calibrations import read_calibrations
from facesift.results.cases import Cases
from facesift.results.catalog import Catalog
from facesift.storage.store import LocalStore, version_of
from facesift.web.allowed import AllowedPlaces
from facesift.web.review import model_routes, video_routes
from facesift.web.review.queue import Wanted, queue_page
from facesift.web.review.state import Review
from tests.support.outputs import CARD, commit, facesift
from tests.support.outputs import _result as scored

RUNS = int(os.environ.get("SIMULATED_REVIEWS", 36))
FPR, REALS, FAKES = 0.1, 120, 12
NAMES = ("Ana", "Bo", "Cy")


class Team:
    """In the current folder. Paths are relative, because they decide the sample's order."""

    def __init__(self, seed, stack):
        self.random, self.archive = random.Random(seed), Path("in")
        self.archive.mkdir()
        scores = [self.random.random() for _ in range(REALS)]
        scores += [self.random.random() ** 0.2 for _ in range(FAKES)]
        for number, score in enumerate(scores):
            truth = "real" if number < REALS else "fake"
            (self.archive / f"{seed}-{number}.mp4").write_text(f"{truth} {score}")
        self.truth = {}
        self.screen(self.files())
        store = LocalStore("out")
        site = SimpleNamespace(
            store=store,
            allowed=AllowedPlaces([]),
            catalog=Catalog(store),
            cases=Cases(store, None, stack),
            cards={CARD.sha256: CARD},
            job_options=JobOptions(workers=1),
            options=SimpleNamespace(keep_uploads=False),
            spool=SimpleNamespace(folder=None),
        )
        self.review = Review(site, stack)
        (self.ranking,) = site.catalog.runs()

    def files(self):
        """The highest score first."""
        return sorted(self.archive.iterdir(), key=lambda p: (-float(p.read_text().split()[1]), p))

    def screen(self, paths):
        rows = []
        for path in paths:
            self.truth[str(path)], score, *_ = path.read_text().split()
            sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
            result = replace(scored(float(score)), sha256=sha256)
            rows.append((Video(str(path), version_of(path)), result))
        commit("out", CARD, rows)

    def maybe_screen(self, paths):
        if self.random.random() < 0.5:
            self.screen(paths)
            self.review.catalog.follower.refresh()

    def some_files(self):
        """The most suspicious, as a rule."""
        files, count = self.files(), self.random.randint(1, 25)
        anyhow = self.random.sample(files, count)
        return self.random.choice([files[:count], files[:count], files[-count:], anyhow])

    def new_name(self):
        return self.archive / f"{self.random.getrandbits(64):x}.mp4"

    def quarantine(self):
        for path in self.some_files():
            path.unlink()

    def move(self):
        self.maybe_screen([path.rename(self.new_name()) for path in self.some_files()])

    def copy(self):
        self.maybe_screen([shutil.copy(path, self.new_name()) for path in self.some_files() * 2])

    def change(self):
        for path in (paths := self.some_files()):
            path.write_text(f"{path.read_text()} edited")
        self.maybe_screen(paths)

    def outage(self):
        away = self.archive.rename("away")
        self.progress()
        if self.random.random() < 0.5:
            self.set_threshold()
        away.rename(self.archive)

    def draw(self):
        model_routes.draw(self.review, self.ranking, "Ana")

    def say(self, video_id, label, drawn, action="label"):
        said = video_routes.Said(id=uuid.uuid4().hex, action=action, label=label, drawn=drawn)
        with suppress(HTTPException):  # as when the file has gone
            video_routes.save(
                video_id, said, Request({"type": "http"}), self.review, self.random.choice(NAMES)
            )

    def label_by_rank(self):
        """A high score makes a real video look forged."""
        rows = queue_page(self.review.media.finder, self.ranking, Wanted(show="all")).rows
        for row in rows[: self.random.randint(1, 20)]:
            is_swayed = self.random.random() < row["score"] ** 4
            self.say(row["result_id"], "fake" if is_swayed else self.truth[row["uri"]], "rank")

    def progress(self):
        return model_routes.progress(self.review, self.ranking, "Ana", FPR)

    def waiting(self, start=0):
        videos = model_routes.sample(self.review, self.ranking, "Ana", start)["videos"]
        return [video for video in videos if not video["label"]]

    def label_blind(self, videos):
        for video in videos:
            if not self.review.media.why_unseen(self.review.row(video["id"])):
                action = "settle" if video["label"] else "label"
                self.say(video["id"], self.truth[video["uri"]], "random", action)

    def label_out_of_turn(self):
        videos = self.waiting()
        self.label_blind(self.random.sample(videos, min(3, len(videos))))

    def label_in_turn(self, reals=12):
        while (progress := self.progress())["reals"] < reals and (gap := progress["gap"]):
            videos = [gap, *self.waiting(gap["number"] + 1)]
            self.label_blind(videos[: reals - progress["reals"]])

    def set_threshold(self):
        with suppress(HTTPException, FacesiftError):  # too few labels
            if self.random.random() < 0.5:
                model_routes.set_threshold(
                    Request({"type": "http"}), self.review, self.ranking, "Ana", FPR
                )
            else:
                Path("labels.csv").write_bytes(model_routes.labels(self.review, self.ranking).body)
                facesift("calibrate", "out", "--labels", "labels.csv", "--fpr", FPR)

    def play(self):
        """Returns the threshold that is left with a claim, if any is."""
        events = [self.quarantine, self.move, self.copy, self.change, self.label_by_rank]
        for event in self.random.sample(events, self.random.randint(0, 2)):
            event()
        self.draw()
        events += [self.outage, self.draw, self.label_out_of_turn, self.label_in_turn]
        for event in self.random.sample(events, self.random.randint(2, 7)):
            event()
        self.label_in_turn(self.random.choice([29, 29, 35, 46]))
        if self.random.random() < 0.3:
            self.random.choice(events)()
        self.set_threshold()
        stored = read_calibrations(self.review.site.store).values()
        return [each.threshold for each in stored if each.false_alarms.startswith("at most")]


def test_the_promised_false_alarm_rate_is_exceeded_in_one_review_of_twenty_at_most(tmp_path):
    thresholds = []
    for seed in range(RUNS):
        (folder := tmp_path / str(seed)).mkdir()
        with chdir(folder), ExitStack() as stack:
            thresholds += Team(seed, stack).play()
        shutil.rmtree(folder)
    exceeded = sum(1 - threshold > FPR for threshold in thresholds)
    print(f"{RUNS} reviews, {len(thresholds)} thresholds, {exceeded} above the promised rate")
    assert exceeded <= stats.binom.ppf(0.99, len(thresholds), 0.05)
    assert len(thresholds) > 0.8 * RUNS
