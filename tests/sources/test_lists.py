"""`--list`, as people save it."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facesift.core.errors import FacesiftError
from facesift.core.retry import Retry
from facesift.sources.list_files import read_list
from facesift.sources.listing import Listing
from facesift.storage.s3 import S3
from tests.support.commands import run

A, B = "s3://b/a 1+%20.mp4", "s3://b/Smith, J; 顔.MOV"


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "list").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_list(tmp_path / "list").videos

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"\ufeff{A}\r\n\r\n  {B}  \r\n",
        f"{A}\r{B}\r",
        f'"{A}"\n"{B}"\n',
        f"Videos to check\n\n# from Monday\n{A}\nS3{B[2:]}\n",
        f"URI\n{A}\n{B}\n",
        f'uri,label\n{A},real\n,\n"{B}",fake\n',
        f'Uploads;;\nId;S3 URI;Note\n1;{A};\n2;"{B}";see c.mp4\n',
        f"size\tPath\n1\t{A}\n2\t{B}\n",
        f'{A},real\n"{B}",fake\n',
        f'1,{A},real\n2,"{B}",fake\n',
        f'uri,type\n{A},video\n#s3://b/c.mp4,video\nURI,Type\n"{B}",File\n',
        f'{A},video\n"{B}",clip\n',
        f'# not c.mp4, d.mp4, "e\n#c.mp4,d.mp4\n```\n{A}\n{B}\n```',
        f'id,uri\n#1,{A}\n# to do, c.mp4\n#2 of 2,"{B}"\n',
        f'id,bucket,key\n#1,b,{A[7:]}\n#2,b,"{B[7:]}"\n',
        f'uri,caption\n{A},"Look\n#fake #news"\n"{B}",\n',
        f'Videos\nBucket,Key\nb,{A[7:]}\nb,"{B[7:]}"\n',
    ],
)
def test_any_ordinary_form_gives_the_same_videos(text, read):
    assert read(text) == [A, B]


@pytest.mark.parametrize(
    "columns",
    [
        {"size": [1, 2, 3], "URI": [A, None, B]},
        {"whatever": [A, B]},
        {"bucket": ["b", "b"], "key": [A[7:], B[7:]]},
    ],
)
def test_parquet_gives_the_same_videos(columns, tmp_path):
    pq.write_table(pa.table(columns), tmp_path / "list")
    assert read_list(tmp_path / "list").videos == [A, B]


@pytest.mark.parametrize(
    ("text", "first", "other_lines"),
    [
        ("#1 hit.mp4\n#gone.mp4\nb.mp4", "#1 hit.mp4", 1),
        ("# 1, 2.mp4\n\nb.mp4", "# 1, 2.mp4", 0),
        ("path,label\n#1 hit.mp4,real\n,\nb.mp4,fake", "#1 hit.mp4", 1),
        ("id;path\n#7;3f9a\n#8;b.mp4", "3f9a", 1),
        ("video\nb.mp4", "video", 0),
        ("3f9a,real\nb.mp4,fake", "3f9a", 0),
        ("3f9a,video\nb.mp4,video", "3f9a", 0),
        ("Uploads\nmissing\n# Monday\n3f9a\nb.mp4", "3f9a", 3),
    ],
)
def test_a_real_file_is_never_a_comment_or_title_and_those_are_counted(
    text, first, other_lines, tmp_path
):
    for name in (first, "b.mp4"):
        (tmp_path / name).touch()
    (tmp_path / "list").write_text(text)
    videos = [f"{tmp_path}/{first}", f"{tmp_path}/b.mp4"]
    assert read_list(tmp_path / "list")[:2] == (videos, other_lines)


def test_the_summary_counts_comments_and_titles(clip, brightness, tmp_path):
    (tmp_path / "list").write_text(f"Uploads\n# from Monday\n{clip}\n")
    options = ["--model", brightness, "--frames", 1, "--workers", 1]
    finished = run("screen", "--list", tmp_path / "list", "-o", tmp_path / "out", *options)
    assert "taken for a header, title or comment: 2\n" in finished.stdout


def test_local_files_count_once_and_a_missing_one_is_kept(read, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    names = ["a, b.mp4", "elsewhere/here.mp4"]
    for name in names:
        (tmp_path / name).touch()
    listed = read(
        f"a, b.mp4\n{tmp_path}/a, b.mp4\nhere.mp4\ngone.mp4\nfile://{tmp_path}/a,%20b.mp4"
    )
    videos = [(video.uri, bool(video.version)) for video in Listing([], listed, S3(Retry()))]
    assert videos == [(f"{tmp_path}/{name}", name in names) for name in [*names, "gone.mp4"]]
    (tmp_path / "videos").mkdir()
    assert read("videos\nuploads/3f9a") == [f"{tmp_path}/uploads/3f9a"]
    (tmp_path / "here.mp4").touch()
    with pytest.raises(FacesiftError, match="both beside the list and in this folder"):
        read("here.mp4")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no video"),
        ("uri\n", "names no video"),
        (f"{A}\n".encode("utf-16"), "UTF-8"),
        (f"{A},s3://b/c.mp4", "several videos"),
        ("https://me:hunter2@b.example/a.mp4?X-Amz-Signature=hunter2", "https://b.example/a.mp4;"),
        (f'uri,note\n{A},"5 inch\n{A},x\n', "line 2 is never closed"),
        ('"b","in/a.mp4","123"', "bucket,key"),
        ("s3://me:hunter2/x@b/a.mp4", "holds credentials"),
        (b"PAR1 and then rubbish", "write it again"),
    ],
)
def test_a_list_that_cannot_be_understood_is_refused(text, message, read):
    with pytest.raises(FacesiftError, match=message) as refusal:
        read(text)
    assert "hunter2" not in str(refusal.value)
