"""A still picture is read as a viewer shows it, and has no duration."""

import ctypes
import io
import struct
import zlib
from contextlib import closing, suppress

import av
import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ImageOps

from facesift.core.errors import TooLargeError, UnreadableError, VideoError
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.media.reader import read_still, read_video
from tests.media.test_odd_videos import read
from tests.support.clips import picture, pictures, read_index, write_clip
from tests.support.photos import box, encoded, heic, psd

TRUTH = picture(7)
GREY = np.asarray(PIL.Image.fromarray(TRUTH).convert("L"))


def in_mode(mode):
    return PIL.Image.fromarray(TRUTH).convert(mode, palette=PIL.Image.Palette.ADAPTIVE)


def assert_shows(image, truth):
    assert image.shape == (*truth.shape[:2], 3)
    assert np.abs(image - np.atleast_3d(truth).astype(float)).mean() < 4


COLOURED = {
    **{
        form: lambda form=form: encoded(TRUTH, form)
        for form in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "JPEG2000", "PPM")
    },
    "psd": lambda: psd(TRUTH),
    "progressive": lambda: encoded(TRUTH, "JPEG", progressive=True),
    "cmyk": lambda: encoded(in_mode("CMYK"), "JPEG"),
    "palette": lambda: encoded(in_mode("P"), "PNG"),
    "opaque alpha": lambda: encoded(in_mode("RGBA"), "WEBP"),
    "avif with alpha": lambda: encoded(np.dstack([TRUTH, GREY | 254]), "AVIF"),
    "limited range": lambda: encoded(TRUTH, "AVIF", range="limited"),
    "compressed tiff": lambda: encoded(TRUTH, "TIFF", compression="tiff_lzw"),
    "tiled heic": lambda: heic(TRUTH),
    "after a blank line": lambda: b"\r\n" + encoded(TRUTH, "JPEG"),
    "with its http headers": lambda: b"HTTP/1.1 200 OK\r\nA: b\r\n\r\n" + encoded(TRUTH, "PNG"),
    "a preview after it": lambda: encoded(TRUTH, "JPEG") + encoded(TRUTH[::4, ::4], "JPEG"),
    "mpo with a gain map": lambda: encoded(
        TRUTH, "MPO", save_all=True, append_images=[PIL.Image.fromarray(GREY)]
    ),
    "a gain map after it": lambda: encoded(TRUTH, "JPEG", xmp=b"<x/>") + encoded(GREY, "JPEG"),
    "damaged exif": lambda: encoded(TRUTH, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f"),
}
GREYS = {
    "8 bits": lambda: encoded(GREY, "JPEG"),
    "16 bits": lambda: encoded(GREY.astype(np.uint16) * 257, "PNG"),
    "floats": lambda: encoded(GREY.astype(np.float32) / 255, "TIFF"),
    "drawn in alpha alone": lambda: encoded(np.dstack([0 * TRUTH, 255 - GREY]), "PNG"),
}


@pytest.mark.parametrize("kind", COLOURED | GREYS)
def test_a_still_is_one_frame_with_no_duration(kind):
    frames, video = read((COLOURED | GREYS)[kind]())
    assert ([frame.time_s for frame in frames], video.duration_s, video.damage) == ([0], None, None)
    assert_shows(frames[0].image, GREY if kind in GREYS else TRUTH)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_every_orientation(form):
    small = np.ascontiguousarray(TRUTH[:160, 40:260])
    for orientation in range(1, 9):
        plain = PIL.Image.fromarray(small)
        plain.getexif()[0x0112] = orientation
        options = {"speed": 10, "max_threads": 1} if form == "AVIF" else {}
        data = encoded(small, form, orientation=orientation, **options)
        assert_shows(read_still(io.BytesIO(data)), np.asarray(ImageOps.exif_transpose(plain)))


def test_a_tiled_photo_is_turned_as_a_whole():
    assert_shows(read_still(io.BytesIO(heic(np.rot90(TRUTH, -1), turns=1))), TRUTH)


@pytest.mark.parametrize("form", ["TIFF", "MPO"])
def test_every_page_is_screened(form):
    first, *rest = map(PIL.Image.fromarray, pictures(3))
    data = encoded(first, form, save_all=True, append_images=rest)
    frames, video = read(data)
    assert ([read_index(frame.image) for frame in frames], video.duration_s) == ([0, 1, 2], None)
    with read_video(io.BytesIO(data)) as video:
        assert len(list(video.frames_every(60))) == 3


def test_an_animated_webp_is_a_video():
    first, *rest = map(PIL.Image.fromarray, pictures(4))
    data = encoded(first, "WEBP", save_all=True, append_images=rest, duration=[50, 250, 0, 600])
    frames, video = read(data)
    assert [read_index(frame.image) for frame in frames] == [0, 1, 2, 3]
    assert [frame.time_s for frame in frames] == pytest.approx([0, 0.05, 0.3, 0.4])
    assert video.duration_s == pytest.approx(1)


@pytest.mark.parametrize(("form", "mode"), [("PNG", "RGB"), ("AVIF", "RGB"), ("AVIF", "RGBA")])
def test_other_animations_are_videos(form, mode):
    images = [PIL.Image.fromarray(np.dstack([each, GREY | 254])) for each in pictures(3)]
    first, *rest = (each.convert(mode) for each in images)
    data = encoded(first, form, save_all=True, append_images=rest, duration=200, speed=10)
    frames, video = read(data)
    assert [read_index(frame.image) for frame in frames] == [0, 1, 2]
    assert (video.duration_s, video.damage) == (pytest.approx(0.6), None)


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_a_picture_cut_short_shows_what_there_is(form):
    data = encoded(TRUTH, form)
    (frame,), video = read(data[: len(data) * 3 // 4])
    assert "cut short" in video.damage
    assert_shows(frame.image[:100], TRUTH[:100])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "tiled heic"])
def test_a_picture_with_nothing_left_is_unreadable(kind):
    with pytest.raises(UnreadableError, match="picture is damaged"):
        read(COLOURED[kind]()[:60])


@pytest.mark.parametrize("form", ["JPEG", "PNG", "HEIC"])
def test_a_panorama_is_read(form):
    wide = np.tile(TRUTH[:128], (1, 29, 1))
    data = heic(wide) if form == "HEIC" else encoded(wide, form, quality=95)
    assert_shows(read_still(io.BytesIO(data)), wide)


def test_a_phones_largest_photo_is_read_in_a_workers_memory(tmp_path):
    photo = PIL.Image.new("RGB", (16_320, 12_240), "grey")
    photo.paste(PIL.Image.fromarray(TRUTH), (16_000, 12_000))
    (tmp_path / "a.jpg").write_bytes(encoded(photo, "JPEG", orientation=8))
    with closing(Pool(local_processes(corner_reader), 1, 600)) as pool:
        ((_, (shape, corner)),) = pool.run([tmp_path / "a.jpg"])
    assert shape == (16_320, 12_240, 3)
    assert_shows(corner, np.rot90(TRUTH))


def corner_reader():
    def read_corner(path):
        with path.open("rb") as file:
            image = read_still(file)
        return image.shape, image[:320, -240:].copy()

    return read_corner


def by_ffmpeg(codec, pixels):
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width, encoder.pix_fmt = *GREY.shape, pixels
    frame = av.VideoFrame.from_ndarray(TRUTH, "rgb24").reformat(format=pixels)
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode()))


UNREAD = {
    "TIFF of 32-bit floating-point": lambda: cv2.imencode(
        ".tif", np.float32(TRUTH / 255), [cv2.IMWRITE_TIFF_COMPRESSION, 1]
    )[1],
    "JPEG XL": lambda: box(b"JXL ", b"\r\n\x87\n") + box(b"ftyp", b"jxl \0\0\0\0jxl ") + bytes(99),
    "PSD": lambda: psd(TRUTH.astype(">u2") * 257),
    "EXR": lambda: by_ffmpeg("exr", "gbrpf32le"),
    "DPX": lambda: by_ffmpeg("dpx", "rgb24"),
    "QOI": lambda: by_ffmpeg("qoi", "rgb24"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_format_that_is_not_read_is_named_with_one_that_is(name):
    with pytest.raises(UnreadableError, match=f"{name}.*save it as JPEG"):
        read(bytes(UNREAD[name]()))


def claiming(width, height):
    """A PNG with no pixels behind its header, so that decoding it would fail in another way."""
    header = b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + zlib.crc32(header).to_bytes(4) + box(b"IDAT")


@pytest.mark.parametrize("size", [(32_001, 16), (16, 32_001), (16_000, 16_000), (60_000, 60_000)])
def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(size):
    for data in (claiming(*size), heic(TRUTH[:64, :64], 64, claimed_size=size)[:-9]):
        with pytest.raises(TooLargeError, match="250 megapixels"):
            read(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "compressed tiff", "tiled heic"])
def test_random_damage_gives_a_picture_or_a_cause(kind):
    original = np.frombuffer(COLOURED[kind](), np.uint8)
    for seed in range(30):
        rng, data = np.random.default_rng(seed), original.copy()
        data[rng.integers(-200, 600, 4)] = rng.integers(256, size=4)
        try:
            frames, _ = read(data.tobytes())
        except VideoError as error:
            assert error.cause.status in ("unreadable", "too_large")
        else:
            assert frames[0].image.shape[2:] == (3,)


def pixels_in_used_memory(data, leftover):
    """glibc fills what it hands out, as an earlier file's pictures would have."""
    perturb = -6
    ctypes.CDLL(None).mallopt(perturb, leftover)
    try:
        with suppress(VideoError), read_video(io.BytesIO(data)) as video:
            return [hash(frame.image.tobytes()) for frame in video.frames(9)]
    finally:
        ctypes.CDLL(None).mallopt(perturb, 0)


@pytest.mark.parametrize("kind", ["tiled heic", "libx265", "mjpeg", "JPEG", "compressed tiff"])
def test_what_damage_leaves_undecoded_shows_nothing_from_elsewhere(kind, tmp_path):
    if kind in COLOURED:
        original = COLOURED[kind]()
    else:
        how = {"codec": kind, "pixels": "yuvj420p" if kind == "mjpeg" else "yuv420p"}
        original = write_clip(tmp_path / "a.mkv", pictures(2), **how).read_bytes()
    for seed in range(40):
        rng, data = np.random.default_rng(seed), np.frombuffer(original, np.uint8).copy()
        data[rng.integers(600, len(data), 2)] = rng.integers(256, size=2)
        assert pixels_in_used_memory(data, 0x11) == pixels_in_used_memory(data, 0xCC), seed
