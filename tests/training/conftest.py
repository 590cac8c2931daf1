import cv2
import numpy as np
import pytest

from tests.support.contract import face_crops
from tests.support.datasets import planted_picture, planted_videos, train


@pytest.fixture(scope="session")
def crops():
    return face_crops(2)


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """A folder of prepared datasets, whose fakes have a planted artefact."""
    root = tmp_path_factory.mktemp("prepared")
    for seed, (split, count) in enumerate({"train": 16, "val": 4, "test": 6}.items()):
        planted_videos(root / "planted" / split, count, seed)
    (root / "planted/train/real").rename(root / "planted/train/REAL")
    (root / "only-real").mkdir()
    (root / "only-real/real").symlink_to(root / "planted/train/REAL")
    rng = np.random.default_rng(0)
    for number in range(12):
        for kind in ("real", "fake"):
            (root / "pictures" / kind).mkdir(parents=True, exist_ok=True)
            picture = planted_picture(rng, kind == "fake")[: 150 + number]
            cv2.imwrite(str(root / f"pictures/{kind}/{number}.png"), picture)
    common = ["--workers", "1", "--output"]
    train("prepare", "folders", root / "planted", *common, root / "videos")
    train("prepare", "folders", root / "only-real", *common, root / "reals")
    train("prepare", "folders", root / "pictures", "--no-faces", *common, root / "stills")
    return root
