"""Faces read again from their videos, in a process that may hang or crash."""

import os
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest

from facesift.core.records import ScoredFace, Video
from facesift.core.retry import Retry
from facesift.core.settings import Settings
from facesift.executors.processes import local_processes
from facesift.faces.extraction import FaceExtractor
from facesift.inference.inputs import FACES
from facesift.media.reader import open_video
from facesift.storage.s3 import S3
from facesift.storage.store import version_of
from facesift.web.pictures import viewer
from facesift.web.pictures.rereading import Request, reread
from tests.support.clips import write_clip
from tests.support.clock import TIMEOUT_S
from tests.support.portraits import scene


def read_again(request):
    return reread(request, S3(Retry()))


def stored(seen):
    return ScoredFace(seen.time_s, 0, seen.boxes[0].tolist(), 0.5, seen.points[0].ravel().tolist())


@pytest.fixture(scope="module")
def screened(clip):
    with open_video(clip) as video:
        seen = list(FaceExtractor(Settings(frames=3)).extract(video))[::-1]
    faces = list(map(stored, seen))
    video = Video(str(clip), version_of(clip))
    request = Request(video=video, size=seen[0].size, faces=faces)
    return request, [each.crops[0] for each in seen]


def test_the_faces_are_those_that_were_scored(screened):
    request, crops = screened
    found = read_again(request)
    assert found.problem is None
    for place, crop in enumerate(crops):
        assert np.abs(found.cuttings[place].inputs[FACES] - crop.astype(int)).mean() < 0.01


@pytest.mark.parametrize("turn", range(4))
def test_a_small_or_turned_face_is_shown_as_it_was_scored(turn, tmp_path):
    image = np.rot90(scene(1280, 720, ("hopper", 1100, 500, 80)), turn)
    clip = write_clip(tmp_path / "a.mp4", [image])
    with open_video(clip) as video:
        (seen,) = FaceExtractor(Settings()).extract(video)
    face = stored(seen)
    request = Request(video=Video(str(clip), version_of(clip)), size=seen.size, faces=[face])
    cutting = read_again(request).cuttings[0]
    assert np.abs(cutting.image - seen.crops[0].astype(int)).mean() < 0.01


def test_no_other_crop_or_frame_stands_in(screened):
    request, _ = screened
    face = request.faces[0]
    faces = [face._replace(points=None), face._replace(time_s=face.time_s + 0.02)]
    found = read_again(replace(request, faces=faces))
    assert {place: cut.inputs for place, cut in found.cuttings.items()} == {0: {}}
    assert "Some of its frames" in found.problem


class Fragile(viewer.Viewer):
    def __call__(self, task):
        if "uri='crash'" in repr(task):
            os._exit(1)
        if "uri='hang'" in repr(task):
            time.sleep(600)
        return super().__call__(task)


def test_a_crash_or_a_hang_costs_one_video(screened, clock, monkeypatch):
    clock.slow = "uri='hang'"
    good, _ = screened
    crash, hang = (replace(good, video=Video(name, "")) for name in ("crash", "hang"))
    before = set(psutil.Process().children())
    workers = local_processes(clock.timing(partial(Fragile, False)))
    monkeypatch.setattr(viewer, "local_processes", lambda _: workers)
    with closing(viewer.Viewers(1, TIMEOUT_S)) as viewers:
        taken = list(map(viewers.pictures, [crash, hang, good]))
    assert [len(each.faces) for each in taken] == [0, 0, 3]
    assert "died" in taken[0].problem
    assert f"in {TIMEOUT_S} s" in taken[1].problem
    assert set(psutil.Process().children()) <= before
