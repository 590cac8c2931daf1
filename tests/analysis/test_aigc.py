"""The AIGC tag, as PyAV and Pillow write it."""

import io
import json
import random
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as some
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from facesift.provenance.markers import read_provenance
from facesift.provenance.wording import describe
from tests.support.clips import pictures, remux, write_clip

FIELDS = {"Label": "1", "ContentProducer": "示例 & Co", "ProduceID": "7", "ContentPropagator": ""}
FLAT, WRAPPED = (json.dumps(each, ensure_ascii=False) for each in (FIELDS, {"AIGC": FIELDS}))
FOUND = {"aigc": {"label": 1, "producer": "示例 & Co", "id": "7"}}
DESCRIPTION = '<rdf:Description xmlns:TC260="http://www.tc260.org.cn/ns/AIGC/1.0/"'
ELEMENT = DESCRIPTION + "><TC260:AIGC>{}</TC260:AIGC></rdf:Description>"
XMP = ELEMENT.format(escape(FLAT, {'"': "&quot;"}))
NOISE = random.Random(0).randbytes(200 * 200 * 3)


def found(data):
    return json.loads(read_provenance(io.BytesIO(data)) or "null")


def still(kind, **metadata):
    Image.frombytes("RGB", (200, 200), NOISE).save(saved := io.BytesIO(), kind, **metadata)
    return saved.getvalue()


@pytest.mark.parametrize("kind", ["mp4", "mov", "mkv", "flv", "asf"])
def test_a_containers_tag(clip, tmp_path, kind):
    muxer = {"movflags": "use_metadata_tags+faststart"} if kind in ("mp4", "mov") else None
    # In an MP4, a long value then lies between the key and the tag.
    tags = {"prompt": "x" * (100_000 if muxer else 1), "AIGC": FLAT}
    path = remux(clip, tmp_path / f"a.{kind}", muxer=muxer, metadata=tags)
    assert found(path.read_bytes() + bytes(100_000)) == FOUND


def test_an_avis_tag(tmp_path):
    plain = write_clip(tmp_path / "a.avi", pictures(2), codec="mpeg4")
    data = remux(plain, tmp_path / "b.avi", metadata={"comment": FLAT}).read_bytes()
    assert found(data) is None
    assert found(data.replace(b"ICMT", b"AIGC")) == FOUND  # FFmpeg writes only keys that it knows


@pytest.mark.parametrize("kind", ["jpeg", "webp", "avif"])
@pytest.mark.parametrize(
    "xmp",
    [XMP, ELEMENT.format(escape(FLAT)), f"{DESCRIPTION} TC260:AIGC={quoteattr(FLAT)}/>"],
    ids=["entities", "quotes", "attribute"],
)
def test_xmp(kind, xmp):
    assert found(still(kind, xmp=xmp.encode(), speed=10)) == FOUND


@pytest.mark.parametrize(
    "comment",
    [
        b"ASCII\0\0\0" + WRAPPED.encode(),
        b"ASCII\0\0\0" + json.dumps({"AIGC": FLAT}).encode(),
        b"UNICODE\0" + WRAPPED.encode("utf-16-le"),
        b"UNICODE\0" + WRAPPED.encode("utf-16-be"),
    ],
    ids=["object", "string", "little-endian", "big-endian"],
)
def test_an_exif_comment(comment):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = comment
    assert found(still("jpeg", exif=exif)) == FOUND


def test_xmp_behind_a_long_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "x" * 65_450
    assert found(still("jpeg", exif=exif, xmp=XMP.encode()) + bytes(100_000)) == FOUND


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    ("key", "text"), [("AIGC", json.dumps({"AIGC": FIELDS})), ("XML:com.adobe.xmp", XMP)]
)
def test_png_text(key, text, is_packed):
    info = PngInfo()
    info.add_text("prompt", "x" * 100_000)
    info.add_text(key, text, zip=is_packed)
    assert found(still("png", pnginfo=info)) == FOUND


@pytest.mark.parametrize(
    ("label", "words"),
    [
        ("1", "says that it is AI-generated"),
        (2, "says that it is possibly AI-generated"),
        ("3", "says that it is suspected to be AI-generated"),
        (["1"], "has no standard label"),
    ],
)
def test_each_label_in_words(label, words):
    tag = json.dumps({"AIGC": {"Label": label, "ContentProducer": "P\ud800\n"}}).encode()
    sentence = describe(read_provenance(io.BytesIO(tag)))
    assert sentence == f'An unsigned AIGC tag {words} (producer "P").'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A talk on AIGC",
        'AIGC {"Label": "A record label"}',
        'AIGC {"Label": ' + "[" * 9000,
        ":AIGC {&quot;Label&quot;: &#" + "9" * 5000,
    ],
    ids=["empty", "word", "other-json", "deep", "long-number"],
)
def test_other_text_is_no_tag(text):
    assert found(text.encode()) is None


PIECES = [b"moov", b"udta", b"uuid", b"iTXt", b"zTXt", b"EXIF", b"\xff\xe1", b"\xff" * 4, b"\0"]
PIECES += [b"\0\0\0\0", b"\0\0\0\1", b"\0\0\0\x10", b"AIGC", b'{"Label":', b"}"]


@given(
    some.sampled_from([b"\0\0\0\x08ftyp", b"RIFF\0\0\0\0AVI ", b"\x89PNG\r\n\x1a\n", b"\xff\xd8"]),
    some.lists(some.sampled_from(PIECES) | some.binary(max_size=4), min_size=4),
)
def test_a_damaged_structure_hides_no_tag_at_the_end(start, pieces):
    assert found(start + b"".join(pieces) + WRAPPED.encode()) == FOUND
