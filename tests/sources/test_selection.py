"""An odd name hides nothing, and a name that is believed costs no read."""

import os

import numpy as np
import pytest

import facesift
from facesift.core.errors import FacesiftError
from facesift.media.signatures import HEAD_BYTES, Kind, kind_of
from facesift.sources.folders import FolderListing
from facesift.sources.selection import Media, Selection
from tests.sources.test_folders import names
from tests.support.aws import Queue
from tests.support.clips import picture, pictures, write_clip
from tests.support.commands import run, running, wait_for
from tests.support.photos import encoded, heic

TEXT = b"GIF, RIFF, ftyp and moov are only words here.\n" * 400


@pytest.mark.parametrize(
    ("form", "codec"),
    [
        *((form, "libx264") for form in ("mp4", "matroska", "avi", "flv", "mpegts", "nut", "h264")),
        *((form, "mpeg2video") for form in ("vob", "mpeg", "mxf", "mpeg2video")),
        *((form, "libvpx") for form in ("webm", "ogg", "ivf")),
        ("asf", "wmv2"),
        ("m4v", "mpeg4"),
        ("hevc", "libx265"),
    ],
)
def test_a_video_is_known_by_its_first_bytes(form, codec, tmp_path):
    data = write_clip(tmp_path / "a", pictures(2), form=form, codec=codec).read_bytes()
    assert kind_of(data[:HEAD_BYTES]) is Kind.VIDEO


def test_text_and_noise_are_not_media():
    noise = np.random.default_rng(0).bytes
    heads = [b"", TEXT, b"G" * HEAD_BYTES, bytes(99), *(noise(HEAD_BYTES) for _ in range(300))]
    assert {kind_of(head) for head in heads} == {Kind.OTHER}


@pytest.fixture(scope="module")
def files(clip):
    video, photo = clip.read_bytes().ljust(2**14, b"\0"), encoded(picture(0), "JPEG")
    return (
        dict.fromkeys(["v.mp4", "v.bin", "v.mp4.part", "v.txt", "v.jpg", "v"], video)
        | dict.fromkeys(["p.jpg", "p.dat", "p"], photo)
        | {"p.heic": heic(picture(0)), "p.webp": encoded(picture(0), "WEBP")}
        | {"o.json": TEXT, "o.bin": TEXT, "o.m4a": video, "o.tmp": b""}
    )


@pytest.mark.parametrize(
    ("media", "initials", "besides"),
    [("all", "vp", []), ("videos", "v", []), ("images", "p", ["v.jpg"])],
)
def test_a_folder_is_chosen_from_by_content(media, initials, besides, files, tmp_path):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    listing = FolderListing([tmp_path], selection=Selection(Media(media)))
    wanted = [name for name in files if name[0] in initials] + besides
    assert names(listing) == sorted(wanted)
    assert listing.passed_over.total() == len(files) - len(wanted)


def test_a_rerun_reads_only_what_has_no_row_and_no_telling_name(
    files, s3_server, bucket, proxy, brightness, tmp_path
):
    for name, data in (files | {"v.txt": files["v.txt"].ljust(2**20, b"\0")}).items():
        s3_server.upload(bucket, name, data)

    def screen(**options):
        proxy.answered.clear()
        options |= {"model": brightness, "frames": 1, "workers": 1}
        summary = facesift.screen(f"s3://{bucket}/", tmp_path, **options)
        read = {os.path.basename(path) for _, path, _ in proxy.answered if "?" not in path}
        return summary.screened, summary.skipped, read

    assert screen()[:2] == (11, 0)
    assert screen() == (0, 11, {"o.bin"})
    rows = facesift.read_results(tmp_path).to_pylist()
    assert {(os.path.basename(r["uri"])[0], r["status"], r["duration_s"]) for r in rows} == {
        ("v", "scored", 2),
        ("p", "scored", None),
    }
    assert screen(media="videos")[:2] == (0, 5)  # in a bucket, v.jpg's name is believed


def test_a_watcher_goes_by_content(files, s3_server, moto, bucket, quick_job, tmp_path):
    queue = Queue(moto)
    queue.send(
        *(s3_server.upload(bucket, name, files[name]) for name in ("v.bin", "v.jpg", "p", "o.bin"))
    )
    words, options = quick_job("watch", queue.url, "-o", tmp_path, "--media", "videos")
    with running(*words, **options):
        wait_for(lambda: queue.counts() == (0, 0))
    rows = facesift.read_results(tmp_path).to_pylist()
    assert {os.path.basename(r["uri"]): r["status"] for r in rows} == {
        "v.bin": "scored",
        "v.jpg": "scored",
    }


def test_a_photo_goes_through_the_commands(brightness, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.heic").write_bytes(heic(picture(0)))
    screen = ["screen", tmp_path / "in", "--output", tmp_path / "out", "--model", brightness]
    assert "1 .heic" in run(*screen, "--media", "videos").stderr
    assert "1 scored" in run(*screen, "--workers", "1").stdout
    assert "a.heic" in run("results", tmp_path / "out").stdout
    assert run("report", tmp_path / "out", "--output", tmp_path / "a.html").returncode == 0
    assert "data:image/" in (tmp_path / "a.html").read_text().partition("</style>")[2]
    (row,) = facesift.read_results(tmp_path / "out").to_pylist()
    assert (row["width"], row["height"], row["faces_scored"]) == (320, 240, 1)
    assert {row[name] for name in ("duration_s", "covered_s", "peak_start_s")} == {None}


def test_an_unknown_kind_of_media_is_refused(clip, tmp_path):
    with pytest.raises(FacesiftError, match="--media must be videos or images or all"):
        facesift.screen(clip, tmp_path, media="photos")
