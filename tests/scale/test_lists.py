"""`--list`, as people save it."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facesift.errors import FacesiftError
from facesift.patience import Patience
from facesift.sources.list_files import read_list
from facesift.sources.listing import Listing
from facesift.storage.s3 import S3

A, B = "s3://b/a 1+%20.mp4", "s3://b/Smith, J; 顔.MOV"


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "list").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_list(tmp_path / "list")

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
    assert read_list(tmp_path / "list") == [A, B]


def test_local_files_count_once_and_a_missing_one_is_kept(read, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    names = ["a, b.mp4", "elsewhere/here.mp4"]
    for name in names:
        (tmp_path / name).touch()
    listed = read(
        f"a, b.mp4\n{tmp_path}/a, b.mp4\nhere.mp4\ngone.mp4\nfile://{tmp_path}/a,%20b.mp4"
    )
    videos = [(video.uri, bool(video.version)) for video in Listing([], listed, S3(Patience()))]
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
