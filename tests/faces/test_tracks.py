"""Tracks, on real portraits through the real finder and crop."""

from functools import cache

import numpy as np
import pytest

from facesift.faces.crop import Cutout
from facesift.faces.finder import FaceFinder
from facesift.faces.tracks import Tracker
from tests.support.portraits import scene

A, B = "astronaut", "hopper"
finder = cache(FaceFinder)


@cache
def faces(*people, light=1.0):
    """From left to right. A person is a name, a left edge and a size."""
    image = scene(640, 240, *((name, left, 0, side) for name, left, side in people))
    image = (image * light).astype(np.uint8)
    found = sorted(finder().find(image, 40), key=lambda face: face.box[0])
    assert len(found) == len(people)
    boxes = np.reshape([face.box for face in found], (-1, 4))
    return boxes, np.array([Cutout(image, face.points).thumbnail() for face in found])


def tracks(*frames):
    tracker = Tracker()
    return [tracker.link(*frame) for frame in frames]


def test_a_track_holds_through_movement_and_a_change_of_size():
    walk = [faces((A, left, side)) for left, side in [(0, 160), (60, 160), (400, 240), (380, 120)]]
    assert tracks(*walk) == [[0]] * 4


def test_a_track_holds_through_a_gap_and_a_fade():
    fade = [faces((A, 0, 160), light=light) for light in (1.0, 0.9, 0.8, 0.7, 0.6)]
    assert tracks(fade[0], *[faces()] * 50, *fade) == [[0], *[[]] * 50, *[[0]] * 5]


def test_a_cut_to_another_person_in_the_same_place_and_back():
    one, other = faces((A, 200, 160)), faces((B, 200, 160))
    assert tracks(one, *[other] * 20, one, other) == [[0], *[[1]] * 20, [0], [1]]


def test_two_people_keep_their_tracks_when_they_change_places():
    before, after = faces((A, 0, 160), (B, 160, 160)), faces((B, 0, 160), (A, 160, 160))
    assert tracks(before, after, faces((B, 160, 160))) == [[0, 1], [1, 0], [1]]


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_twins_side_by_side_stay_two(order):
    boxes, crops = faces((A, 30, 160), (A, 190, 160))
    later = (boxes[order], crops[order])
    assert tracks(faces((A, 0, 160), (A, 160, 160)), later, faces((A, 190, 160))) == [
        [0, 1],
        [0, 1][order],
        [1],
    ]


def test_only_so_many_tracks_are_remembered():
    colours = np.random.default_rng(0).integers(0, 256, (400, 1, 3, 1, 1, 3), np.uint8)
    strangers = (np.broadcast_to(c, (1, 3, 8, 24, 3)).reshape(1, 24, 24, 3) for c in colours)
    first = faces((A, 0, 160))
    linked = tracks(first, *((first[0], crop) for crop in strangers), first)
    assert linked[-1] != linked[0]
