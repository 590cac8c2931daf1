"""The readers, on empty files in the real layouts."""

import json
from collections import Counter

import cv2
import pytest

from facesift.core.errors import FacesiftError
from facesift.evaluation.labels import read_labels
from facesift_train.data.crops.extraction import Extractor
from facesift_train.data.crops.layout import SHARDS, Selection
from facesift_train.data.crops.shards import read_crop
from facesift_train.data.datasets.celebdf import read_celebdf
from facesift_train.data.datasets.dfdc import read_dfdc
from facesift_train.data.datasets.fairface import read_fairface
from facesift_train.data.datasets.ffiw import read_ffiw
from facesift_train.data.datasets.ffpp import read_dfd, read_ffpp
from facesift_train.data.datasets.folders import read_folders
from facesift_train.data.datasets.splits import without_leaks
from facesift_train.data.datasets.wdf import read_wdf
from tests.support.contract import face_crops
from tests.support.datasets import celebdf_tree, dfdc_tree, ffpp_tree, place


def counts(dataset):
    return Counter((sample.split, sample.label) for sample in dataset.samples)


def sides(dataset):
    return {sample.key: sample.split for sample in dataset.samples}


def test_ffpp_has_the_four_standard_methods_and_keeps_their_fakes_apart(tmp_path):
    dataset = read_ffpp(ffpp_tree(tmp_path / "FaceForensics").parent)
    assert counts(dataset) == {
        (s, label): n for s in ("train", "val", "test") for label, n in enumerate((2, 8))
    }
    assert len(sides(dataset)) == dataset.expected == 30
    assert {s.group for s in dataset.samples if s.split == "test"} == {"004_005"}


def test_ffpp_options(tmp_path):
    ffpp_tree(tmp_path, compression="c40")
    dataset = read_ffpp(tmp_path, compression="C40", methods=["faceshifter"])
    assert {sample.method for sample in dataset.samples} == {"", "FaceShifter"}
    with pytest.raises(FacesiftError, match=r"c23/videos, but found .*c40/videos"):
        read_ffpp(tmp_path)
    with pytest.raises(FacesiftError, match="/ondyari/FaceForensics"):
        read_ffpp(tmp_path, tmp_path / "nowhere")


def test_kaggles_mirror_of_ffpp_gives_the_same_samples(tmp_path):
    def facts(dataset):
        return [(s.path.name, s.label, s.split, s.group, s.method) for s in dataset.samples]

    official = read_ffpp(ffpp_tree(tmp_path / "official"))
    names = [f"{s.method or 'original'}/{s.path.name}" for s in official.samples]
    others = ["DeepFakeDetection/01_02__hall__X.mp4", "csv/original.csv"]
    place(tmp_path / "kaggle/FaceForensics++_C23", names + others)
    mirror = read_ffpp(tmp_path / "kaggle", tmp_path / "official/splits")
    assert (mirror.name, facts(mirror)) == (official.name, facts(official))
    with pytest.raises(FacesiftError, match="only c23"):
        read_ffpp(tmp_path / "kaggle", tmp_path / "official/splits", "c40")


def test_dfd_is_all_for_testing(tmp_path):
    real = "original_sequences/actors/c23/videos/01__hall.mp4"
    fake = "manipulated_sequences/DeepFakeDetection/c23/videos/01_02__hall__X.mp4"
    dataset = read_dfd(place(ffpp_tree(tmp_path), [real, fake]))
    assert [(s.key, s.label, s.split, s.group) for s in dataset.samples] == [
        (real, 0, "test", "01"),
        (fake, 1, "test", "01"),
    ]


def test_celebdf_follows_its_list_and_drops_the_source_of_a_test_fake(tmp_path):
    dataset = without_leaks(read_celebdf(celebdf_tree(tmp_path)))
    test = {(s.path.name, s.label) for s in dataset.samples if s.split == "test"}
    assert test == {("00170.mp4", 0), ("id3_id9_0000.mp4", 1)}
    assert "Celeb-real/id3_0000.mp4" not in sides(dataset)
    assert sum(dataset.left_out.values()) == 1
    assert counts(dataset)["val", 0] == counts(dataset)["val", 1] > 0


def test_celebdf_refuses_a_list_whose_labels_are_swapped(tmp_path):
    (celebdf_tree(tmp_path) / "List_of_testing_videos.txt").write_text("0 Celeb-real/id0_0000.mp4")
    with pytest.raises(FacesiftError, match="Line 1"):
        read_celebdf(tmp_path)


@pytest.mark.parametrize("told_by", ["its videos", "its list"])
def test_celebdf_plus_plus_is_not_taken_for_v2(told_by, tmp_path):
    fake = "Celeb-synthesis/TalkingFace/SadTalker/id0_0000_test_id08701_8NPsTNx.mp4"
    celebdf_tree(tmp_path)
    if told_by == "its videos":
        place(tmp_path, [fake])
    else:
        (tmp_path / "List_of_testing_videos.txt").write_text(f"0 {fake}")
    with pytest.raises(FacesiftError, match=r"Celeb-DF\+\+.*--labels"):
        read_celebdf(tmp_path)


@pytest.mark.parametrize("level", ["", "test/"])
def test_ffiw_reads_masks_for_training_only(level, tmp_path):
    names = [
        f"{kind}/{s}/{s}_{n}.mp4"
        for kind in ("source", "target")
        for s in ("train", "val")
        for n in (0, 1)
    ]
    masks = ["target_mask/train/train_0_mask.mp4", "target_mask/val/val_0_mask.mp4"]
    place(tmp_path / "FFIW10K-v1-release", names + masks)
    place(tmp_path / "FFIW10K-v1-release-test", [f"{level}source/0.mp4", f"{level}target/0.mp4"])
    dataset = read_ffiw(tmp_path)
    assert list(counts(dataset).values()) == [2, 1, 2, 2, 1, 1]
    assert [s.path.name for s in dataset.samples if s.mask] == ["train_0.mp4"]
    assert dataset.left_out == {"are training fakes with no mask": 1}


def test_wdf_takes_labels_from_its_four_folders_and_not_the_roots_name(tmp_path):
    folders = ("real train", "real_test", "fake_train", "fake test")
    place(tmp_path / "deepfake_in_the_wild", [f"{f}/{n}.tar.gz" for f in folders for n in (1, 2)])
    dataset = read_wdf(tmp_path)
    assert len({sample.group for sample in dataset.samples}) == 8
    assert counts(dataset) == {
        (s, label): 1 + (s == "test") for s in ("train", "val", "test") for label in (0, 1)
    }


def test_dfdc_keeps_a_fake_with_its_original(tmp_path):
    dataset = read_dfdc(dfdc_tree(tmp_path))
    where = {sample.path.stem: sample.split for sample in dataset.samples}
    assert all(where[f"r{part}"] == where[f"f{part}"] != "test" for part in range(4))
    assert (where["a"], where["b"], dataset.expected) == ("test", "test", 11)


def test_the_dfdc_preview_keeps_its_test_set_and_each_actor_on_one_side(tmp_path):
    entries = {}
    for actor in range(100, 120):
        split = "test" if actor < 103 else "train"
        for clip in (f"{actor}_A_001", f"{actor}_B_001"):
            entries[f"original_videos/{actor}/{clip}.mp4"] = {"label": "real", "set": split}
            fake = f"method_{clip[4]}/{actor}/{clip[:5]}/999_{clip}.mp4"
            entries[fake] = {"label": "fake", "set": split}
    root = place(tmp_path / "dfdc_preview_set", list(entries)[:-1])
    (root / "dataset.json").write_text(json.dumps(entries))
    place(tmp_path, ["crops/dataset.json"])  # what `prepare` writes has that name too
    dataset = read_dfdc(tmp_path)
    assert (dataset.name, len(dataset.samples), dataset.expected) == ("dfdc-preview", 79, 80)
    assert counts(dataset)["test", 0] == counts(dataset)["test", 1] == 6
    assert counts(dataset)["val", 0] > 0
    assert len({(s.key.split("/")[1], s.split) for s in dataset.samples}) == 20
    pair = [(s.label, s.method) for s in dataset.samples if s.group == "100_B_001"]
    assert pair == [(0, ""), (1, "method_B")]

    (root / "dataset.json").write_text('{"a.mp4": {"label": "real"}}')
    with pytest.raises(FacesiftError, match="download it again"):
        read_dfdc(tmp_path)


@pytest.mark.parametrize(
    "read", [read_ffpp, read_celebdf, read_ffiw, read_wdf, read_dfdc, read_folders]
)
def test_a_wrong_layout_says_what_was_expected_and_found(read, tmp_path):
    with pytest.raises(FacesiftError, match=r"Expected .* but found holiday/, notes\.txt"):
        read(place(tmp_path, ["holiday/a.mp4", "notes.txt"]))


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        ("Real/{}.MP4", "fake/swap/{}_007.mp4"),
        ("real/{}/0.png", "fake/{}-swapped/5.png"),
        ("real/{}/video.mp4", "fake/{}/video.mp4"),
        ("real/{}.png", "fake/{}/0.png"),
    ],
)
def test_folders_keep_a_source_on_one_side_as_they_grow(real, fake, tmp_path):
    def read(count):
        place(tmp_path, [name.format(f"v{n}") for n in range(count) for name in (real, fake)])
        return sides(read_folders(tmp_path))

    before, after = read(100), read(200)
    assert all(after[real.format(f"v{n}")] == after[fake.format(f"v{n}")] for n in range(200))
    assert before.items() <= after.items()
    assert 20 <= Counter(after.values())["test"] <= 60


def test_split_folders_are_checked_for_leaks_but_may_reuse_numbers(tmp_path):
    numbered = [
        f"{split}/{kind}/0.mp4" for split in ("train", "val", "test") for kind in ("real", "fake")
    ]
    place(
        tmp_path,
        [*numbered, "train/real/anna.mp4", "test/fake/Anna-swap.mp4", "testing/real/1.mp4"],
    )
    dataset = without_leaks(read_folders(tmp_path))
    assert sides(dataset).keys() == {*numbered, "test/fake/Anna-swap.mp4"}
    assert list(dataset.left_out.values()) == [1, 0, 1]


def test_many_methods_stay_methods(tmp_path):
    place(
        tmp_path,
        [
            f"{top}/{n}.mp4"
            for n in range(20)
            for top in ["real", *(f"fake/m{m}" for m in range(12))]
        ],
    )
    samples = read_folders(tmp_path).samples
    assert (len({s.method for s in samples}), len({s.group for s in samples})) == (13, 20)


def test_a_group_may_name_the_real_file_in_any_case(tmp_path):
    place(tmp_path, ["a/p1.mp4", "x.mp4", "p2.mp4", "y.mp4"])
    rows = "a/p1.mp4,real,\nx.mp4,fake,P1.mp4\np2.mp4,real,Bob\ny.mp4,fake,bob\n"
    (tmp_path / "labels.csv").write_text("path,label,group\n" + rows)
    groups = [sample.group for sample in read_folders(tmp_path, tmp_path / "labels.csv").samples]
    assert groups == ["p1", "p1", "bob", "bob"]


def test_a_labels_file_gives_splits_groups_and_a_count_of_what_is_missing(tmp_path):
    place(tmp_path, ["a.mp4", "sub/b.mp4", "c.jpg"])
    (tmp_path / "labels.csv").write_text(
        "path,label,split,group\na.mp4,real,train,g\nsub\\b.mp4,fake,test,g\n"
        f"{tmp_path}/c.jpg,1,val,\ngone.mp4,0,,\n"
    )
    dataset = without_leaks(read_folders(tmp_path, tmp_path / "labels.csv"))
    assert (sides(dataset), dataset.expected) == ({"sub/b.mp4": "test", "c.jpg": "val"}, 4)


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na b.mp4,real\né.mp4,fake\n",
        "\ufeffFile Name;LABEL\r\na b.mp4;Real\r\n;\r\n\r\né.mp4;FAKE",
        'My labels, March\n\nlabel\tnotes\turi\n0E+00\t"x\ty"\ta b.mp4\n1.0\t\té.mp4\n',
        ' path , label \n "a b.mp4", real\npath,label\né.mp4 , fake\né.mp4,1\n',
    ],
)
def test_labels_as_people_save_them(text, tmp_path):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    rows = read_labels(tmp_path / "labels.csv")
    assert {(row.path, row.label) for row in rows} == {("a b.mp4", 0), ("é.mp4", 1)}
    assert (
        len(read_folders(place(tmp_path, ["a b.mp4", "é.mp4"]), tmp_path / "labels.csv").samples)
        == 2
    )


def test_a_reports_labels_name_objects_by_key_and_may_repeat_or_be_undecided(tmp_path):
    place(tmp_path, ["2026/a.mp4", "=b.mp4", "c.mp4"])
    (tmp_path / "labels.csv").write_text(
        "uri,label,drawn\ns3://uploads/2026/a.mp4,real,rank\ns3://uploads/2026/a.mp4,real,random\n"
        "'=b.mp4,fake,rank\nc.mp4,,\n"
    )
    dataset = read_folders(tmp_path, tmp_path / "labels.csv")
    assert {s.key: s.label for s in dataset.samples} == {"2026/a.mp4": 0, "=b.mp4": 1}
    assert (dataset.left_out["have no label"], dataset.expected) == (1, 3)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a.mp4,real\n", "no header"),
        (b"path,label\na.mp4,real\nb.mp4,yes\n", "Line 3 .* 'yes'"),
        (b"path,label\na.mp4,real\na.mp4,fake\n", "Line 3 .* disagrees"),
        (b"path,label,split\na.mp4,real,dev\n", "train, val or test"),
        (b"path,label,drawn\na.mp4,real,top\n", "random, rank, unjudged, other or nothing"),
        (b"path,label\n\xe9.mp4,real\n", "CSV UTF-8"),
    ],
)
def test_ambiguous_labels_are_refused(data, message, tmp_path):
    (tmp_path / "labels.csv").write_bytes(data)
    with pytest.raises(FacesiftError, match=message):
        read_folders(tmp_path, tmp_path / "labels.csv")


def write_fairface(root, age="30-39"):
    """In each split a sharp adult, a blurred one, a child, and an adult with no picture."""
    face = cv2.resize(face_crops(1)[0][104:360, 64:320, ::-1], (224, 224))
    for split in ("train", "val"):
        (root / split).mkdir()
        for name, picture in {1: face, 2: cv2.blur(face, (7, 7)), 3: face}.items():
            cv2.imwrite(str(root / f"{split}/{name}.jpg"), picture)
        ages = enumerate([age, "20-29", "3-9", "more than 70"], 1)
        rows = [f"{split}/{name}.jpg,{years},Female,White,True\n" for name, years in ages]
        table = root / f"fairface_label_{split}.csv"
        table.write_text("".join(["file,age,gender,race,service_test\n", *rows]))
    return root


def test_fairface_gives_sharp_adults_to_train_on_and_every_adult_to_test_on(tmp_path):
    samples = read_fairface(write_fairface(tmp_path)).samples
    splits = {sample.key: sample.split for sample in samples}
    assert splits == {"train/1.jpg": "train", "val/1.jpg": "test", "val/2.jpg": "test"}
    (tmp_path / SHARDS).mkdir()
    (row,) = Extractor(tmp_path, Selection())(samples[0])
    (crop,) = row["crops"]
    picture = read_crop(tmp_path, row["shard"], crop["offset"], crop["length"])
    assert picture[80:376, 40:344].any(axis=2).mean() > 0.99  # no black border


def test_fairface_with_ages_that_a_spreadsheet_made_dates_is_refused(tmp_path):
    with pytest.raises(FacesiftError, match="turns ages such as 3-9 into dates"):
        read_fairface(write_fairface(tmp_path, age="Oct-19"))
