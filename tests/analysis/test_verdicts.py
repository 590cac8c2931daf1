"""Inputs on which a score alone misleads, through the default model."""

import hashlib
import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image

import facesift
from tests.support.clips import write_clip
from tests.support.commands import run
from tests.support.examples import EXAMPLES, frames_of, on_canvas
from tests.support.outputs import facesift as command
from tests.support.portraits import portrait

REAL, FORGED = frames_of("real.mp4"), frames_of("forged.mp4")
HEIGHT, WIDTH = REAL[0].shape[:2]


@pytest.fixture(scope="module")
def detector():
    with facesift.Detector(workers=1) as running:
        yield running


@pytest.fixture
def check(detector, tmp_path):
    return lambda images, **how: detector.check(write_clip(tmp_path / "a.mp4", images, **how))


def grainy(image):
    noise = np.random.default_rng(int(image.sum())).normal(0, 12, (*image.shape[:2], 1))
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def under_text(image):
    written = image.copy()
    for top in range(40, HEIGHT, 40):
        cv2.putText(written, "SAMPLE @mark SAMPLE", (0, top), 0, 0.9, (255, 255, 255), 2)
    return cv2.addWeighted(written, 0.4, image, 0.6, 0)


def painted(image):
    return cv2.medianBlur(image // 24 * 24, 5)


def pixelated(image):
    small = cv2.resize(image, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)


def in_sunglasses(image):
    return cv2.rectangle(image.copy(), (87, 90), (169, 112), (21, 21, 21), -1)


def test_the_examples(detector):
    names = "real.mp4", "forged.mp4", "two-people.mkv", "cut-short.mkv", "no-face.mp4"
    answers = [detector.check(EXAMPLES / name) for name in (*names, "sound-only.mp4")]
    assert [(each.verdict, each.reason) for each in answers] == [
        ("no_sign", "low_score"),
        ("suspicious", "high_score"),
        ("suspicious", "high_score"),
        ("cannot_tell", "partly_read"),
        ("cannot_tell", "no_face"),
        ("cannot_tell", "not_read"),
    ]
    assert "on the left (0:01." in answers[2].explanation
    assert "5% false alarms" in answers[2].explanation


@pytest.mark.parametrize(
    ("disguise", "crf"),
    [
        (grainy, 18),
        (under_text, 18),
        (painted, 18),
        (np.array, 45),
        (lambda image: image[:, 104:], 18),
        (lambda image: on_canvas(WIDTH, HEIGHT, (image, 0, 0, 0.45)), 18),
    ],
)
def test_a_disguised_forgery_is_never_cleared(check, disguise, crf):
    answer = check(map(disguise, FORGED[:12]), options={"crf": str(crf)})
    assert answer.verdict != "no_sign"
    assert answer.status == "scored"


@pytest.mark.parametrize(
    "alter", [in_sunglasses, pixelated, lambda image: cv2.bilateralFilter(image, 9, 30, 4)]
)
def test_an_altered_real_face_is_not_accused(check, alter):
    assert check(map(alter, REAL[:6])).verdict != "suspicious"


def test_a_short_insert_is_found_and_a_cap_on_frames_clears_nothing(detector, tmp_path):
    def recording(name, insert):
        images = [REAL[0]] * 131 + [insert] * 4 + [REAL[0]] * 98
        return write_clip(tmp_path / name, images, rate=1)

    answer = detector.check(forged := recording("forged.mp4", FORGED[0]))
    assert answer.verdict == "suspicious"
    assert 130 < answer.peak_start_s < answer.peak_end_s < 136
    assert answer.longest_gap_s < 4
    assert detector.check(recording("real.mp4", REAL[0])).verdict == "no_sign"
    with facesift.Detector(frames=4, workers=1) as capped:
        assert capped.check(forged).reason == "unsampled_gaps"


def test_one_tile_of_a_call(check):
    def call(at):
        corners = [(0, 0), (640, 0), (0, 360)]
        tiles = [(REAL[at], *corner, 1.4) for corner in corners]
        return on_canvas(1280, 720, *tiles, (FORGED[at], 800, 360, 1.4))

    answer = check(map(call, range(12)))
    assert answer.verdict == "suspicious"
    assert "bottom right" in answer.explanation


@pytest.mark.parametrize(("subject", "verdict"), [(FORGED, "suspicious"), (REAL, "no_sign")])
def test_a_bystander_neither_hides_nor_excuses_the_subject(check, subject, verdict):
    behind = portrait("hopper"), 500, 20, 0.17
    answer = check(on_canvas(640, 380, (each, 0, 0, 1.45), behind) for each in subject[:12])
    assert (answer.verdict, answer.tracks) == (verdict, 2)


def test_the_last_page_of_a_tiff_is_named(detector, tmp_path):
    first, *rest = map(Image.fromarray, [*[REAL[0]] * 3, FORGED[0]])
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    answer = detector.check(tmp_path / "a.tif")
    assert answer.verdict == "suspicious"
    assert "page 4" in answer.explanation


def test_joined_recordings_are_all_looked_at_or_clear_nothing(detector, tmp_path):
    real, forged = (
        write_clip(tmp_path / "part.mkv", each[:3]).read_bytes() for each in (REAL, FORGED)
    )
    assert detector.check(real * 2 + forged + real * 37).verdict != "no_sign"
    assert detector.check(real + forged[:900]).verdict != "no_sign"


def test_every_interface_gives_the_same_verdict_and_the_document_names_no_folder(tmp_path):
    video, page = EXAMPLES / "two-people.mkv", tmp_path / "a.html"
    finished = run("check", video, "--format", "json", "--report", page, "--exit-code")
    assert finished.returncode == 4
    (checked,) = json.loads(finished.stdout)
    facesift.screen([video], tmp_path / "out", workers=1)
    (stored,) = json.loads(command("results", tmp_path / "out", "--format", "json"))
    assert checked["explanation"] == stored["explanation"]
    text = page.read_text()
    assert hashlib.sha256(video.read_bytes()).hexdigest() in text
    assert checked["peak_who"] in text
    assert text.count("data:image/webp") >= 4
    assert not re.search(f"<button|<script|{EXAMPLES}", text)
