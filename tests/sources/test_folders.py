import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facesift.core.errors import FacesiftError
from facesift.sources.folders import FolderListing
from facesift.sources.listing import Backlog
from facesift.storage.uris import path_to_uri, uri_to_path


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(listing):
    return sorted(Path(uri_to_path(video.uri)).name for video in listing)


def test_videos_are_found_and_other_files_counted(tmp_path):
    videos = ["A.MP4", "b.Mts", "c.dv", "9f1c2a", "1700000000.123456", "talk v1.2 final", ".e.mkv"]
    touch(tmp_path, *(f"deep/er/{name}" for name in videos), "a.JPG", "b.jpg", "c.txt", "._A.MP4")
    os.mkfifo(tmp_path / "pipe")
    listing = FolderListing([tmp_path])
    assert names(listing) == sorted([*videos, "a.JPG", "b.jpg"])
    assert listing.passed_over == {".txt": 1, ".mp4": 1, "other": 1}


def test_a_file_named_outright_is_always_tried_and_only_once(tmp_path):
    touch(tmp_path, "a.bin", "b.mp4")
    listing = FolderListing([tmp_path, tmp_path / "a.bin", tmp_path / "b.mp4", tmp_path])
    assert names(listing) == ["a.bin", "b.mp4"]
    assert not listing.passed_over


def test_links_are_followed_and_loops_end(tmp_path):
    touch(tmp_path, "in/a.mp4", "elsewhere/b.mp4", "store/blob.bin")
    links = {"up": ".", "out": "../elsewhere", "same.mp4": "a.mp4", "c.mp4": "../store/blob.bin"}
    for link, target in (links | {"self.mp4": "self.mp4"}).items():
        (tmp_path / "in" / link).symlink_to(target)
    assert names(FolderListing([tmp_path / "in"])) == ["a.mp4", "b.mp4", "blob.bin", "self.mp4"]


def test_a_folder_that_cannot_be_read_is_reported(tmp_path):
    touch(tmp_path, "z.mp4", "later/b.mp4")
    listing = FolderListing([tmp_path])
    videos = iter(listing)
    next(videos)
    (tmp_path / "later").rename(tmp_path / "moved")
    assert list(videos) == []
    assert listing.unlisted == {str(tmp_path / "later"): "No such file or directory"}


def test_the_version_is_size_and_modification_time(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"abc")
    os.utime(tmp_path / "a.mp4", ns=(0, 1_700_000_000_000_000_000))
    assert [video.version for video in FolderListing([tmp_path])] == ["3-1700000000000000000"]


@pytest.mark.parametrize(
    ("path", "message"), [("typo", "No such file"), ("", "No such file"), ("s3://b/p", "URL")]
)
def test_a_wrong_path_is_refused(path, message):
    with pytest.raises(FacesiftError, match=message):
        FolderListing([path])


@given(st.binary(min_size=1).filter(lambda name: b"\0" not in name))
def test_any_name_survives_as_text(name):
    path = os.fsdecode(b"/" + name)
    assert uri_to_path(path_to_uri(path).encode().decode()) == path


def test_a_listing_that_fails_fails_the_job():
    def listing():
        yield "first"
        raise FacesiftError("the listing broke")

    backlog = Backlog(listing())
    assert backlog.take(30) == "first"
    with pytest.raises(FacesiftError, match="the listing broke"):
        backlog.take(30)
