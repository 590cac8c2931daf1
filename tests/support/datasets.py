"""Miniature datasets, and running facesift-train on them in this process."""

import io
import json
import shutil
import tarfile

import cv2
import numpy as np
from typer.testing import CliRunner

from facesift_train.cli import app
from tests.support.clips import write_clip
from tests.support.portraits import scene


def train(*words):
    """Returns what the command printed. Its errors are raised."""
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def place(root, names, source=None):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name) if source else (root / name).touch()
    return root


def ffpp_tree(root, source=None, compression="c23"):
    (root / "splits").mkdir(parents=True, exist_ok=True)
    for split, (a, b) in {"train": "01", "val": "23", "test": "45"}.items():
        a, b = a.zfill(3), b.zfill(3)
        (root / f"splits/{split}.json").write_text(json.dumps([[a, b]]))
        names = [f"original_sequences/youtube/{compression}/videos/{n}.mp4" for n in (a, b)]
        for method in ("Deepfakes", "Face2Face", "FaceSwap", "NeuralTextures", "FaceShifter"):
            folder = f"manipulated_sequences/{method}/{compression}/videos"
            names += [f"{folder}/{a}_{b}.mp4", f"{folder}/{b}_{a}.mp4"]
        place(root, names, source)
    return root


def celebdf_tree(root, source=None):
    reals = [f"Celeb-real/id{n}_0000.mp4" for n in range(4)] + ["Youtube-real/videos/00170.mp4"]
    fakes = [f"Celeb-synthesis/id{n}_id9_0000.mp4" for n in range(4)]
    place(root, reals + fakes, source)
    (root / "List_of_testing_videos.txt").write_text(
        "1 YouTube-real/00170.mp4\r\n0 Celeb-synthesis/id3_id9_0000.mp4\r\n\r\n"
    )
    return root


def dfdc_tree(root, source=None):
    for part in range(4):
        entries = {f"r{part}.mp4": {"label": "REAL"}}
        entries[f"f{part}.mp4"] = {"label": "FAKE", "original": f"r{part}.mp4"}
        folder = place(root / f"dfdc_train_part_{part}", entries, source)
        (folder / "metadata.json").write_text(json.dumps(entries))
    place(root / "test", ["a.mp4", "b.mp4"], source)
    (root / "test/labels.csv").write_text("filename,label\na.mp4,0\nb.mp4,1\ngone.mp4,1\n")
    return root


def wdf_archive(path, kind, *, compress=False):
    """Two sequences of frames 0 to 11, stored out of order; a frame's grey level is its number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz" if compress else "w") as archive:
        for sequence in (7, 8):
            for frame in sorted(range(12), key=str):
                data = cv2.imencode(".png", np.full((224, 224, 3), frame, np.uint8))[1].tobytes()
                member = tarfile.TarInfo(f"./1/{kind}/{sequence}/{frame}.png")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def planted_picture(rng, fake):
    """Someone under a light of their own. A fake has faint stripes across the face."""
    image = scene(192, 192, (rng.choice(["astronaut", "hopper"]), *rng.integers(24, size=2), 168))
    image = image * rng.uniform(0.7, 1.1) * rng.uniform(0.9, 1.1, 3)
    if fake:
        image[60:140, 60:140] += 22 * np.sin(np.arange(80) * 1.3)[:, None, None]
    return np.clip(image, 0, 255).astype(np.uint8)


def planted_videos(root, count, seed):
    rng = np.random.default_rng(seed)
    for number in range(count):
        for kind in ("real", "fake"):
            (root / kind).mkdir(parents=True, exist_ok=True)
            images = [planted_picture(rng, kind == "fake") for _ in range(2)]
            write_clip(root / kind / f"{number}.mp4", images)
    return root
