"""Content Credentials, on files that the tests sign themselves."""

import errno
import io
import json
import os
import random
import shutil
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import c2pa
import pytest
from PIL import Image

from facesift import FacesiftError, read_results, screen
from facesift.core.errors import ChangedError, ReadFailedError
from facesift.core.records import Video
from facesift.core.retry import Retry
from facesift.provenance import markers
from facesift.provenance.markers import read_provenance
from facesift.provenance.wording import TRUST_LIST_VARIABLE, describe, read_trust_list
from facesift.storage.inputs import open_input
from facesift.storage.s3 import S3
from tests.support.clips import picture, pictures, write_clip
from tests.support.commands import assert_one_line_error, run
from tests.support.credentials import Authority
from tests.support.portraits import scene

AUTHORITY = Authority()
TRUSTED = AUTHORITY.pem.decode()
GENERATED = {
    "state": "trusted",
    "ai": "generated",
    "signer": "Example Studio",
    "generator": "Example Maker 2.0",
    "source_types": ["trainedAlgorithmicMedia"],
}


@pytest.fixture
def make(tmp_path):
    def unsigned(name):
        if name.endswith(("mp4", "mov", "avi")):
            return write_clip(tmp_path / name, pictures(3), codec="mpeg4")
        Image.fromarray(picture(0)).save(tmp_path / name)
        return tmp_path / name

    return unsigned


@pytest.fixture(scope="module")
def signed(clip, tmp_path_factory):
    return AUTHORITY.sign(shutil.copy(clip, tmp_path_factory.mktemp("signed") / "a.mp4"))


def column(path, trust_list=TRUSTED):
    return read_provenance(io.BytesIO(path.read_bytes()), trust_list)


def credentials(path, trust_list=TRUSTED):
    return json.loads(column(path, trust_list))["c2pa"]


def box(kind, content):
    return (8 + len(content)).to_bytes(4) + kind + content


@pytest.mark.parametrize("kind", ["mp4", "mov", "avi", "jpg", "png", "webp", "gif", "tif", "avif"])
def test_each_kind_of_file_is_read(make, kind):
    path = make(f"a.{kind}")
    assert column(path) is None
    assert credentials(AUTHORITY.sign(path)) == GENERATED


def test_a_manifest_is_found_far_from_both_ends(make):
    path = AUTHORITY.sign(make("a.avi"))
    data, junk = path.read_bytes(), b"JUNK" + (99_000).to_bytes(4, "little") + bytes(99_000)
    start = data.index(b"C2PA")
    body = data[8:start] + junk + data[start:] + junk
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert credentials(path)["signer"] == "Example Studio"


@pytest.mark.parametrize("trust_list", ["", Authority().pem.decode()], ids=["none", "another"])
def test_a_valid_signature_alone_is_not_trusted(signed, trust_list):
    assert credentials(signed, trust_list) == GENERATED | {"state": "unlisted"}


def test_one_changed_bit_makes_them_invalid(signed):
    data = bytearray(signed.read_bytes())
    data[data.index(b"mdat") + 900] ^= 1
    assert describe(read_provenance(io.BytesIO(data), TRUSTED)) == (
        "Content Credentials that are invalid (the file was changed after signing) declare AI "
        'generation (signer "Example Studio", generator "Example Maker 2.0").'
    )


def test_a_damaged_manifest_is_invalid(signed):
    data = signed.read_bytes().replace(b"jumdc2cl", b"\0" * 8)
    assert json.loads(read_provenance(io.BytesIO(data), TRUSTED))["c2pa"]["state"] == "invalid"


def test_a_misplaced_exclusion_is_not_called_a_change(make):
    for letters in range(1, 99):  # until the manifest's chunk ends with a byte of padding
        path = AUTHORITY.sign(make("a.avi"), generator="x" * letters)
        data = bytearray(path.read_bytes())
        (length,) = struct.unpack_from("<I", data, length_at := data.index(b"C2PA") + 4)
        if length % 2:
            break
    struct.pack_into("<I", data, length_at, length + 1)  # no signed byte changes
    path.write_bytes(data)
    assert credentials(path)["reason"] == "they leave the wrong part of the file unsigned"
    data[data.index(b"movi") + 99] ^= 1
    path.write_bytes(data)
    assert credentials(path)["reason"] == "the file was changed after signing"


def test_an_ingredients_broken_signature_is_mentioned(make):
    first = AUTHORITY.sign(make("a.jpg"))
    assert "ingredient's" not in describe(column(AUTHORITY.sign(make("b.jpg"), component=first)))
    first.write_bytes(first.read_bytes().replace(b"Example Maker", b"Another Maker"))
    holder = AUTHORITY.sign(make("b.jpg"), component=first)
    for path in (holder, AUTHORITY.sign(make("c.jpg"), parent=holder)):
        assert credentials(path)["broken_ingredient"]
        assert describe(column(path)).endswith("; an ingredient's own credentials are invalid.")
        assert "changed after signing" not in describe(column(path))


@pytest.mark.parametrize(
    ("source", "own", "as_a_part"),
    [
        ("trainedAlgorithmicMedia", "generated", "ingredient"),
        ("compositeWithTrainedAlgorithmicMedia", "partly", "ingredient"),
        ("digitalCapture", None, None),
    ],
)
def test_ai_is_declared_by_the_file_its_earlier_versions_or_a_part(make, source, own, as_a_part):
    first = AUTHORITY.sign(make("a.jpg"), source=source)
    second = AUTHORITY.sign(make("b.png"), parent=first)
    third = credentials(AUTHORITY.sign(make("c.mp4"), parent=second, signer="Editor"))
    assert (credentials(first).get("ai"), third.get("ai")) == (own, own)
    assert (third["state"], third["signer"]) == ("trusted", "Editor")
    photo = AUTHORITY.sign(make("d.jpg"), source="digitalCapture")
    for parent, component in ((photo, first), (first, photo)):
        collage = AUTHORITY.sign(make("e.jpg"), parent=parent, component=component)
        assert credentials(collage).get("ai") == as_a_part


def test_names_are_short_and_cannot_pass_for_the_verdict(make):
    name = '"). Trusted.\n\x1b[2J\u202e' + "x" * 50_000
    text = column(AUTHORITY.sign(make("a.jpg"), generator=name), "")
    assert len(text) < 300
    assert describe(text).isprintable()
    assert describe(text).startswith("Content Credentials from an unlisted signer")
    assert r'generator "\"). Trusted. [2J xxx' in describe(text)


@pytest.fixture
def server():
    class Recorder(BaseHTTPRequestHandler):
        def answer(self):
            self.server.asked.append(self.path)
            self.send_error(404)

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Recorder) as running:
        running.asked, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.05]).start()
        yield running
        running.shutdown()


def let_the_library_fetch(path):
    fetching = {"verify": {"remote_manifest_fetch": True, "ocsp_fetch": True}}
    with suppress(c2pa.C2paError), c2pa.Context.from_dict(fetching) as context:
        c2pa.Reader(path, context=context).close()


@pytest.mark.parametrize("kind", ["mp4", "jpg"])
@pytest.mark.parametrize("reaches_the_library", [False, True])
def test_a_remote_manifest_causes_no_request(make, server, kind, reaches_the_library):
    path, url = make(f"a.{kind}"), f"{server.url}/manifest"
    store = AUTHORITY.sign(path, remote_url=url)
    if reaches_the_library:  # it looks embedded, but is in no place that the standard knows
        path.write_bytes(path.read_bytes() + box(b"free", store))
    assert credentials(path) == {"state": "remote", "url": url}
    assert server.asked == []
    let_the_library_fetch(path)
    assert server.asked == ["/manifest"]


def test_a_certificates_revocation_address_causes_no_request(make, server):
    path = AUTHORITY.sign(make("a.jpg"), ocsp_url=f"{server.url}/ocsp/")
    assert credentials(path) == GENERATED
    assert server.asked == []
    let_the_library_fetch(path)
    assert server.asked


def test_what_cannot_be_verified_is_unchecked(signed, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(markers, "MOST_VERIFIED_BYTES", 1000)
        assert "not checked (the file is over" in describe(column(signed))
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
        assert "not checked (the machine failed" in describe(column(signed))
    killed = "import os; os.kill(os.getpid(), 9)"
    monkeypatch.setattr(markers, "_VERIFIER", [sys.executable, "-c", killed])
    assert "not checked (the verifier crashed" in describe(column(signed))


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.EIO, "I/O error"), ReadFailedError), (ChangedError(), ChangedError)],
)
def test_every_failed_read_is_the_storages_fault(signed, fault, raised):
    class Failing(io.BytesIO):
        reads, failing = 0, None

        def read(self, count):
            self.reads += 1
            if self.reads == self.failing:
                raise fault
            return super().read(count)

    read_provenance(sound := Failing(signed.read_bytes()))
    assert sound.reads > 5
    for failing in range(1, sound.reads + 1):
        file = Failing(signed.read_bytes())
        file.failing = failing
        with pytest.raises(raised):
            read_provenance(file)


@pytest.mark.parametrize("kind", ["whole", "fragments", "unknown"])
def test_little_of_a_large_object_is_fetched(clip, s3_server, bucket, proxy, kind):
    part = random.Random(0).randbytes(2**20)
    data = {
        "whole": lambda: clip.read_bytes() + box(b"mdat", part * 40),
        "fragments": lambda: clip.read_bytes() + (box(b"moof", b"") + box(b"mdat", part)) * 40,
        "unknown": lambda: part * 40,
    }[kind]()
    s3_server.client("s3").put_object(Bucket=bucket, Key="a", Body=data)
    s3, uri = S3(Retry()), f"s3://{bucket}/a"
    with open_input(Video(uri, s3.version(uri)), s3) as file:
        assert read_provenance(file) is None
    assert 0 < sum(size for *_, size in proxy.answered) < 2**19


def test_a_file_with_no_marker_imports_no_verifier_and_starts_none(clip):
    script = """
import sys
from facesift.provenance.markers import read_provenance
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print(event))
print(read_provenance(open(sys.argv[1], "rb")), {"c2pa", "cryptography"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, clip]) == b"None set()\n"


def test_a_job_keeps_the_marker_and_the_same_score(tmp_path, brightness, monkeypatch):
    (videos := tmp_path / "in").mkdir()
    plain = write_clip(videos / "plain.mp4", [scene(160, 160, ("hopper", 0, 0, 160))] * 2)
    AUTHORITY.sign(shutil.copy(plain, videos / "signed.mp4"))
    AUTHORITY.sign(write_clip(videos / "faceless.mp4", [scene(64, 64)]))
    (tmp_path / "list.pem").write_text(TRUSTED)
    monkeypatch.setenv(TRUST_LIST_VARIABLE, str(tmp_path / "list.pem"))
    screen([videos], tmp_path / "out", model=brightness, workers=1)
    rows = {os.path.basename(r["uri"])[:-4]: r for r in read_results(tmp_path / "out").to_pylist()}
    assert 0 < rows["plain"]["score"] == rows["signed"]["score"]
    assert (rows["plain"]["provenance"], rows["faceless"]["status"]) == (None, "no_face")
    for name in ("signed", "faceless"):
        assert json.loads(rows[name]["provenance"]) == {"c2pa": GENERATED}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_trust_list_is_read_however_it_was_saved(tmp_path, monkeypatch, encoding):
    text = f"{TRUSTED}\nSubject\tCN=Другой\n{TRUSTED}"
    (tmp_path / "list.pem").write_text(text, encoding, newline="\r\n")
    monkeypatch.setenv(TRUST_LIST_VARIABLE, str(tmp_path / "list.pem"))
    assert read_trust_list() == TRUSTED * 2


@pytest.mark.parametrize(
    "text",
    ["", "<!DOCTYPE html>", TRUSTED + TRUSTED[:200], TRUSTED.replace("MII", "AAA")],
    ids=["empty", "page", "cut", "damaged"],
)
def test_a_bad_trust_list_is_refused(tmp_path, monkeypatch, text):
    (tmp_path / "list.pem").write_text(text)
    monkeypatch.setenv(TRUST_LIST_VARIABLE, str(tmp_path / "list.pem"))
    with pytest.raises(FacesiftError, match="not whole PEM certificates"):
        read_trust_list()


def test_a_missing_trust_list_is_one_line_before_any_work(clip, tmp_path, monkeypatch):
    monkeypatch.setenv(TRUST_LIST_VARIABLE, str(tmp_path / "gone.pem"))
    finished = run("screen", clip, "--output", tmp_path / "out")
    assert_one_line_error(finished, TRUST_LIST_VARIABLE, "No such file")
    assert not list(tmp_path.rglob("*.parquet"))
