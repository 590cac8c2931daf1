"""Following faces from frame to frame, and looking harder for small and turned ones."""

import numpy as np
import pytest

from facesift.core.records import Frame
from facesift.core.settings import Settings
from facesift.faces import boxes
from facesift.faces.extraction import FaceExtractor
from facesift.faces.finder import FaceFinder
from tests.support.portraits import scene

SPEAKER, GUEST = ("astronaut", 0, 0, 200), ("hopper", 300, 40, 150)


def film(images, step_s=0.3, **settings):
    faces_of = FaceExtractor(Settings(**settings)).for_video()
    frames = (
        Frame(n * step_s, np.ascontiguousarray(image), index=n) for n, image in enumerate(images)
    )
    return [faces_of(frame) for frame in frames]


def counts(images, **options):
    return [len(seen.faces) for seen in film(images, **options)]


@pytest.mark.parametrize("name", ["astronaut", "hopper"])
@pytest.mark.parametrize("turn", [1, 2, 3])
def test_a_turned_face_has_the_points_of_the_upright_one(name, turn):
    image = scene(480, 240, (name, 200, 20, 200))
    (upright,) = film([image])[0].faces
    places = np.rot90(np.indices((240, 480))[::-1], turn, (1, 2))  # where each pixel came from
    for seen in film([np.rot90(image, turn)] * 3):
        columns, rows = seen.points[0].astype(int).T
        misses = np.linalg.norm(places[:, rows, columns].T - upright.points, axis=1)
        assert len(seen.faces) == 1
        assert misses.mean() < 0.05 * upright.side


def test_a_sideways_face_beside_an_upright_one():
    image = scene(640, 300, SPEAKER, ("hopper", 340, 0, 300))
    image[:, 340:] = np.rot90(image[:, 340:].copy())
    assert sorted(face.turn for face in film([image])[0].faces) == [0, 3]


def test_a_camera_that_is_turned_part_way():
    image = scene(300, 300, SPEAKER)
    turns = [[face.turn for face in seen.faces] for seen in film([image] + [np.rot90(image)] * 7)]
    assert (turns[0], turns[-1]) == ([0], [3])


@pytest.mark.parametrize(("min_face", "found"), [(None, 2), (60, 1)])
def test_a_small_face_beside_a_large_one_in_full_hd(min_face, found):
    image = scene(1920, 1080, ("astronaut", 0, 0, 900), ("hopper", 1700, 900, 85))
    assert counts([image] * 2, min_face=min_face) == [found] * 2


def test_a_small_face_that_comes_later_is_found():
    small = scene(1920, 1080, ("hopper", 1700, 900, 85))
    assert counts([scene(1920, 1080)] + [small] * 6)[-1] == 1


@pytest.mark.parametrize("start", range(1, 7))
def test_two_seconds_of_a_second_person_are_seen(start):
    alone, both = scene(480, 240, SPEAKER), scene(480, 240, SPEAKER, GUEST)
    found = counts([alone] * start + [both] * 6 + [alone])
    assert found[-2:] == [2, 1]


def test_frames_that_are_seconds_apart_are_all_searched():
    alone, both = scene(480, 240, SPEAKER), scene(480, 240, SPEAKER, GUEST)
    assert counts([alone, alone, both, alone], step_s=3) == [1, 1, 2, 1]


def test_a_followed_face_is_where_a_search_finds_it_and_costs_few_searches(monkeypatch):
    lefts = [*range(0, 100, 10), 280, 280]  # it jumps once
    images = [scene(800, 240, ("astronaut", left, 0, 200)) for left in lefts]
    finder, search, searches = FaceFinder(), FaceFinder.search, []
    alone = [finder.find(image, 32)[0] for image in images]

    def counted(self, pyramid, min_face, turn, known):
        searches.append(turn)
        return search(self, pyramid, min_face, turn, known)

    monkeypatch.setattr(FaceFinder, "search", counted)
    for seen, face in zip(film(images), alone, strict=True):
        assert boxes.over_union(face.box, seen.boxes).item() > 0.75
        assert np.linalg.norm(seen.points[0] - face.points, axis=1).mean() < 0.04 * face.side
    assert searches.count(0) <= 4
