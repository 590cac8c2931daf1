"""MTCNN against facenet-pytorch, and the crop against scikit-image."""

import cv2
import numpy as np
import pytest
import skimage.data
import torch
from facenet_pytorch import MTCNN
from skimage.transform import SimilarityTransform

from facesift.faces import boxes, mtcnn
from facesift.faces.crop import TEMPLATE, crop_face, similarity
from facesift.faces.finder import FaceFinder
from facesift.faces.pyramid import ImagePyramid, TurnedView
from facesift.inference.runtime import Network
from tests.support.portraits import crowd, portrait, scene

SCENES = {
    "astronaut": skimage.data.astronaut,
    "hopper": lambda: portrait("hopper"),
    "two": lambda: scene(1280, 720, ("astronaut", 60, 80, 500), ("hopper", 800, 300, 260)),
    "crowd": lambda: crowd(4, 2, [120, 140, 160, 180] * 2),
}


@pytest.fixture(scope="module")
def finder():
    return FaceFinder()


@pytest.fixture(scope="module")
def oracle():
    return MTCNN(keep_all=True, min_face_size=32)


@pytest.mark.parametrize(("name", "side"), [("pnet", 57), ("rnet", 24), ("onet", 48)])
def test_each_net_matches_facenet_pytorch(name, side, oracle):
    pixels = np.stack([cv2.resize(portrait(who), (side, side)) for who in ("astronaut", "hopper")])
    with torch.no_grad():
        scaled = (torch.from_numpy(pixels).permute(0, 3, 1, 2) - 127.5) / 128
        *geometry, classes = getattr(oracle, name)(scaled)
    ours = Network(mtcnn.WEIGHTS / f"{name}.onnx", mtcnn.INPUT).run(pixels)
    for mine, theirs in zip(ours, [*geometry, classes[:, 1]], strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-5)


@pytest.mark.parametrize("name", SCENES)
def test_boxes_and_points_match_facenet_pytorch(name, finder, oracle):
    image = SCENES[name]()
    their_boxes, confidences, their_points = (
        each.astype(np.float32) for each in oracle.detect(image, landmarks=True)
    )
    faces = finder.find(image, 32)
    assert len(faces) == (confidences > 0.95).sum()
    for face in faces:
        overlaps = boxes.over_union(face.box, their_boxes)
        misses = np.linalg.norm(face.points - their_points[overlaps.argmax()], axis=1)
        assert overlaps.max() > 0.8
        assert misses.mean() < 0.04 * boxes.sizes(face.box).max()


def test_strips_join_without_a_seam(monkeypatch):
    image, net = TurnedView(ImagePyramid(SCENES["crowd"]())), mtcnn.Mtcnn()
    whole = net.propose(image, 24)
    monkeypatch.setattr(mtcnn, "_STRIP_PIXELS", 5000)
    np.testing.assert_allclose(net.propose(image, 24), whole, atol=1e-2)
    assert len(net.confirm(image, whole).boxes) == 8


def test_a_square_is_the_same_whether_or_not_the_whole_image_was_halved():
    rng = np.random.default_rng(0)
    image = rng.integers(256, size=(301, 403, 3), dtype=np.uint8)
    corners = rng.uniform(-200, 500, (200, 2))
    windows = np.hstack([corners, corners + rng.uniform(10, 600, (200, 1))])
    halved = ImagePyramid(image)
    halved.whole(0.01)
    apart = ImagePyramid(image).squares(windows, 24).astype(int) - halved.squares(windows, 24)
    assert np.abs(apart).max() <= 1


def test_faces_just_above_the_minimum_are_found(finder, oracle):
    image = crowd(6, 3, list(range(90, 126, 2)))
    their_sides = boxes.sizes(oracle.detect(image)[0].astype(np.float32)).max(axis=1)
    assert len(their_sides) == 18
    assert len(finder.find(image, 0.93 * their_sides.min())) == 18


@pytest.mark.parametrize("side", [20, 48, 70, 96, 333])
def test_a_scaled_square_shows_the_right_place(side):
    rows, columns = np.mgrid[:601, :803]
    spot = 255 * np.exp(-((columns - 400) ** 2 + (rows - 300) ** 2) / (side / 12) ** 2)
    left, top = 400.5 - side / 4, 300.5 - side / 2
    window = np.array([[left, top, left + side, top + side]])
    (patch,) = ImagePyramid(cv2.merge([spot.astype(np.uint8)] * 3)).squares(window, 48)
    moments = cv2.moments(patch[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert centre + 0.5 == pytest.approx([12, 24], abs=0.1)


def test_faces_below_the_minimum_are_left_out_and_the_largest_is_first(finder):
    image = SCENES["two"]()
    assert [face.box[0] < 640 for face in finder.find(image, 32)] == [True, False]
    assert [face.box[0] < 640 for face in finder.find(image, 170)] == [True]


@pytest.mark.parametrize("texture", ["grass", "gravel", "brick"])
def test_texture_has_no_face(texture, finder):
    assert finder.find(cv2.cvtColor(getattr(skimage.data, texture)(), cv2.COLOR_GRAY2RGB), 32) == []


@pytest.mark.parametrize("shape", [(1, 1), (8, 900), (31, 31), (32, 32), (900, 20)])
def test_a_frame_smaller_than_a_face_has_none(shape, finder):
    assert finder.find(np.zeros((*shape, 3), np.uint8), 32) == []


def test_a_face_at_the_edge_keeps_its_points(finder):
    (whole,) = finder.find(portrait(), 32)
    left = int(whole.box[0])
    (cut,) = finder.find(np.ascontiguousarray(portrait()[:, left:]), 32)
    assert np.abs(cut.points + [left, 0] - whole.points).max() < 4


def test_the_template_is_the_documented_one():
    assert TEMPLATE[0] == pytest.approx([0.49 / 1.3 * 384, 0.61 / 1.3 * 384])
    assert TEMPLATE[4] == pytest.approx([0.78 / 1.3 * 384, 0.97 / 1.3 * 384])


def test_the_transform_matches_scikit_image():
    points = np.random.default_rng(0).normal(TEMPLATE * 0.4 + 50, 5).astype(np.float32)
    theirs = SimilarityTransform.from_estimate(points, TEMPLATE).params[:2]
    np.testing.assert_allclose(similarity(points, TEMPLATE), theirs, atol=1e-3)


@pytest.mark.parametrize("scale", [0.4, 0.99, 1.01, 3.3])
def test_the_crop_puts_the_points_on_the_template(scale):
    points = SimilarityTransform(scale=scale, rotation=0.3, translation=(300, 40))(TEMPLATE)
    rows, columns = np.mgrid[:1800, :1800]
    for point, target in zip(points[::2], TEMPLATE[::2], strict=True):
        spot = 255 * np.exp(
            -((columns - point[0]) ** 2 + (rows - point[1]) ** 2) / (6 * scale) ** 2
        )
        crop = crop_face(cv2.merge([spot.astype(np.uint8)] * 3), points.astype(np.float32))
        moments = cv2.moments(crop[..., 0])
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        assert crop.shape == (384, 384, 3)
        assert centre == pytest.approx(target, abs=0.3)


def test_the_crop_is_antialiased():
    stripes = np.zeros((1800, 1800, 3), np.uint8)
    stripes[:, ::2] = 255
    assert crop_face(stripes, TEMPLATE * 4.1 + 50).std() < 10
