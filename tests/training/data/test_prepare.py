"""`prepare`, with a miniature of each dataset."""

import shutil

import numpy as np
import pytest

from facesift.core.errors import FacesiftError
from facesift.core.settings import Settings
from facesift.faces.extraction import FaceExtractor
from facesift.media.reader import open_video
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import FAKE, REAL, Split
from tests.support import datasets
from tests.support.clips import pictures, write_clip
from tests.support.datasets import place
from tests.support.portraits import scene


@pytest.fixture
def prepare(tmp_path):
    def run(layout, *options):
        folders = tmp_path / "data", "--output", tmp_path / "crops"
        said = datasets.train("prepare", layout, *folders, "--workers", 1, *options)
        return CropStore(tmp_path / "crops"), said

    return run


@pytest.mark.parametrize(
    ("layout", "make", "videos", "missing"),
    [
        ("ffpp", datasets.ffpp_tree, 29, "1 of the 30"),
        ("celebdf", datasets.celebdf_tree, 8, "6,520 of the 6,529"),
        ("dfdc", datasets.dfdc_tree, 10, "1 of the 11"),
    ],
)
def test_a_partial_download_is_prepared_and_counted(
    layout, make, videos, missing, prepare, clip, tmp_path
):
    root = make(tmp_path / "data", clip)
    (root / "original_sequences/youtube/c23/videos/000.mp4").unlink(missing_ok=True)
    store, said = prepare(layout, "--frames", 1)
    assert list(store.videos["status"]) == ["prepared"] * videos
    assert f"Missing: {missing}" in said
    assert all(len(store.in_split(split)) for split in Split)


def test_ffiw_labels_training_faces_by_their_mask(prepare, tmp_path):
    pair = scene(640, 320, ("astronaut", 20, 20, 280), ("hopper", 340, 20, 280))
    right, empty = np.zeros((2, 160, 320, 3), np.uint8)
    right[30:130, 190:290] = 255
    root = tmp_path / "data/FFIW10K-v1-release"
    names = [f"{kind}/{split}/0.mp4" for kind in ("source", "target") for split in ("train", "val")]
    place(root, names, write_clip(tmp_path / "pair.mp4", [pair] * 2))
    place(root, ["target_mask/train/0_mask.mp4"], write_clip(tmp_path / "mask.mp4", [right, empty]))
    store, _ = prepare("ffiw", "--all")
    (forged,) = store.for_training(FAKE)
    (bystander,) = [row for row in store.for_training(REAL) if store.of_crops("label")[row] == FAKE]
    assert store.picture(forged).mean() < store.picture(bystander).mean()  # Hopper's is the darker
    assert len(store.in_split(Split.VAL)) == 8


def test_wdf_is_read_from_its_archives_in_numeric_order(prepare, tmp_path):
    for folder in ("real_train", "real_test", "fake_train", "fake_test"):
        datasets.wdf_archive(
            tmp_path / f"data/{folder}/1.tar.gz", folder[:4], compress="test" in folder
        )
    (tmp_path / "data/fake_train/2.tar.gz").write_bytes(b"rubbish")
    store, said = prepare("wdf", "--every-nth", 5)
    assert "8 prepared, 1 unreadable" in said
    assert "fake_test/1.tar.gz/7" in store.videos["video"]
    assert [store.picture(row).max() for row in store.in_split(Split.TEST)] == [0, 5, 10] * 4
    assert store.model_input(0).shape == (384, 384, 3)


def test_splits_prepared_one_by_one_add_up(prepare, clip, tmp_path):
    place(tmp_path / "data", ["train/real/a.mp4", "test/real/b.mp4"], clip)
    prepare("folders", "--frames", 1, "--split", "train")
    store, _ = prepare("folders", "--frames", 1, "--split", "test")
    assert sorted(store.videos["split"]) == ["test", "train"]


def test_crops_are_exactly_the_screening_pipelines(prepare, tmp_path):
    (tmp_path / "data/real").mkdir(parents=True)
    path = write_clip(tmp_path / "data/real/a.mp4", pictures(10))
    store, _ = prepare("folders", "--frames", 2)
    with open_video(path) as video:
        for row, seen in enumerate(FaceExtractor(Settings(frames=2)).extract(video)):
            np.testing.assert_array_equal([store.picture(row)], seen.crops)
    assert list(store.crops["frame"]) == [2, 7]


def test_every_video_is_accounted_for_and_a_rerun_does_what_is_left(
    prepare, clip, tmp_path, monkeypatch
):
    root = place(tmp_path / "data", ["real/a.mp4", "fake/b.mp4", "fake/c.mp4"], clip)
    write_clip(root / "real/nobody.mp4", [scene(64, 64)])
    place(root, ["real/empty.mp4", "real/empty.png"])

    with monkeypatch.context() as killed:
        killed.setattr("facesift_train.data.prepare._COMMIT_EVERY_S", 0)
        killed.setattr("facesift_train.data.prepare._merge_index", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            prepare("folders", "--frames", 2)
    with pytest.raises(FacesiftError, match="half prepared"):
        CropStore(tmp_path / "crops")
    draft = tmp_path / f"crops/index/.{'0a' * 16}.tmp"
    draft.touch()
    _, said = prepare("folders", "--frames", 2)
    assert not draft.exists()
    assert "6 files, 0 of them read now" in said
    assert "3 prepared, 2 unreadable, 1 no_face" in said

    shutil.copy(clip, root / "real/empty.mp4")
    (root / "fake/c.mp4").unlink()
    store, said = prepare("folders", "--frames", 2)
    assert "5 files, 1 of them read now" in said
    assert list(store.of_crops("video")) == sorted(
        ["fake/b.mp4", "real/a.mp4", "real/empty.mp4"] * 2
    )

    assert "No longer in the dataset: 1 files" in said

    shutil.rmtree(tmp_path / "crops/shards")
    store, said = prepare("folders", "--frames", 2)
    assert "3 of them read now" in said
    assert store.picture(0).shape == (384, 384, 3)

    with pytest.raises(FacesiftError, match="choose another --output"):
        prepare("folders", "--all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--all", "--frames", 3], "only one of"),
        (["--no-faces"], "stills alone"),
        (["--compression", "c40"], "does not apply to folders"),
        (["--split", "test"], "no video of the test split"),
    ],
)
def test_a_wrong_option_is_refused(options, message, prepare, tmp_path):
    place(tmp_path / "data", ["real/a.mp4"])
    with pytest.raises(FacesiftError, match=message):
        prepare("folders", *options)
