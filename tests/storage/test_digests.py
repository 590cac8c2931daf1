"""A hash is of all the bytes or is null, and costs no second download."""

import hashlib
import io

import pytest

from facesift.core.records import Video
from facesift.core.retry import Retry
from facesift.storage import inputs, s3_file
from facesift.storage.inputs import open_input, sha256_of
from facesift.storage.s3 import S3
from tests.support.aws import Minio, Proxy

DATA = bytes(range(256)) * 2000
SHA256 = hashlib.sha256(DATA).hexdigest()


def opened(bucket, key):
    s3, uri = S3(Retry()), f"s3://{bucket}/{key}"
    return open_input(Video(uri, s3.version(uri)), s3)


def downloads(proxy):
    return [size for action, _, size in proxy.answered if action == "GET"]


def test_a_small_object_is_fetched_once_for_the_hash_and_the_decoder(s3_server, bucket, proxy):
    s3_server.upload(bucket, "a", DATA)
    with opened(bucket, "a") as file:
        assert (sha256_of(file), file.read()) == (SHA256, DATA)
    assert downloads(proxy) == [len(DATA)]


@pytest.fixture
def with_checksums(tmp_path, monkeypatch):
    with Minio(tmp_path) as server, Proxy(server) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield server, server.new_bucket(), proxy


def test_a_large_object_has_only_the_hash_that_s3_took_of_all_of_it(with_checksums, monkeypatch):
    s3_server, bucket, proxy = with_checksums
    monkeypatch.setattr(s3_file, "_WHOLE_BYTES", 1000)
    s3_server.upload(bucket, "plain", DATA)
    checked = {"Bucket": bucket, "ChecksumAlgorithm": "SHA256"}
    s3_server.s3.put_object(Key="whole", Body=DATA, **checked)
    upload = s3_server.s3.create_multipart_upload(Key="parts", **checked)["UploadId"]
    part = s3_server.s3.upload_part(
        Key="parts", UploadId=upload, PartNumber=1, Body=DATA, **checked
    )
    listed = {"Parts": [{"PartNumber": 1} | {key: part[key] for key in ("ETag", "ChecksumSHA256")}]}
    s3_server.s3.complete_multipart_upload(
        Bucket=bucket, Key="parts", UploadId=upload, MultipartUpload=listed
    )
    for key, expected in {"plain": None, "whole": SHA256, "parts": None}.items():
        with opened(bucket, key) as file:
            assert sha256_of(file) == expected
    assert downloads(proxy) == []


def test_a_file_past_the_limit_has_none(monkeypatch):
    monkeypatch.setattr(inputs, "_LARGEST_BYTES", len(DATA))
    assert [sha256_of(io.BytesIO(data)) for data in (DATA, DATA + b"x")] == [SHA256, None]
