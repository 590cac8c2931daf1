"""What `facesift-train prepare` makes of the labels that a report downloads."""

import os

import pytest

from facesift import FacesiftError
from facesift.storage.store import version_of
from facesift_train.data.datasets.folders import read_folders
from tests.support.outputs import write_labels


def labelled(path, label):
    path.write_bytes(b"video")
    return path, label, version_of(path)


def read(folder, rows):
    return read_folders(folder, write_labels(folder / "labels.csv", rows, "uri,label,version"), 0)


def changed(dataset):
    return sum(count for why, count in dataset.left_out.items() if "changed" in why)


def test_a_label_on_another_version_is_counted_and_never_trained_on(tmp_path):
    names = ("same.mp4", "replaced.mp4", "relabelled.mp4", "gone.mp4")
    rows = [labelled(tmp_path / name, "real") for name in names]
    for name in names[1:3]:
        os.utime(tmp_path / name, (1, 1))
    (tmp_path / "gone.mp4").unlink()
    dataset = read(tmp_path, [*rows, labelled(tmp_path / "relabelled.mp4", "fake")[:2]])
    assert {s.key: s.label for s in dataset.samples} == {"same.mp4": 0, "relabelled.mp4": 1}
    assert (changed(dataset), dataset.expected) == (1, 4)
    with pytest.raises(FacesiftError, match=r"has changed.*remove the version column"):
        read(tmp_path, rows[1:2])


def test_the_fakes_of_a_changed_real_stay_one_group(tmp_path):
    rows = [labelled(tmp_path / f"anna-{n}.mp4", "fake") for n in (1, 2)]
    rows.append(labelled(tmp_path / "anna.mp4", "real"))
    (tmp_path / "anna.mp4").write_bytes(b"another video")
    assert [sample.group for sample in read(tmp_path, rows).samples] == ["anna", "anna"]


def test_the_copy_of_an_object_is_judged_by_its_size(tmp_path):
    for name in ("a.mp4", "b.mp4"):
        (tmp_path / name).write_bytes(b"video")
    dataset = read(tmp_path, [("s3://b//a.mp4", 0, "5-9e107d"), ("s3://b/b.mp4", 1, "55-9e107d")])
    assert ([sample.key for sample in dataset.samples], changed(dataset)) == (["a.mp4"], 1)
