"""The bytes read from S3 for 32 frames of a two-hour film, against its size.

Run from the repository's root, with MinIO on the path: python -m benchmarks.range_reads
"""

import tempfile
from pathlib import Path

from benchmarks.footage import Footage
from facesift.core.records import Video
from facesift.core.retry import Retry
from facesift.media.reader import read_video
from facesift.storage.inputs import open_input
from facesift.storage.s3 import S3
from tests.support.aws import Minio, Proxy, isolate_from_aws
from tests.support.clips import repeat

FRAMES, COPIES = 32, 720  # of ten seconds


def main(folder, minio, proxy):
    isolate_from_aws(proxy.url)
    short = Footage("720p", "10 s", "one face").make(folder)
    bucket, s3 = minio.new_bucket(), S3(Retry())
    for name in ("film.mp4", "film.mkv", "film.ts"):
        film, uri = repeat(short, folder / name, COPIES), f"s3://{bucket}/{name}"
        size = film.stat().st_size
        minio.s3.upload_file(str(film), bucket, name)
        film.unlink()
        video = Video(uri, s3.version(uri))
        proxy.answered.clear()
        with open_input(video, s3) as file, read_video(file) as reader:
            assert sum(1 for _ in reader.frames(FRAMES)) == FRAMES
        read = sum(length for *_, length in proxy.answered)
        print(
            f"{name}: {read / 1e6:,.0f} MB of {size / 1e6:,.0f} MB ({read / size:.1%}) "
            f"in {len(proxy.answered)} requests"
        )


if __name__ == "__main__":
    isolate_from_aws()
    with tempfile.TemporaryDirectory() as at, Minio(Path(at, "s3")) as s3, Proxy(s3) as counter:
        main(Path(at), s3, counter)
