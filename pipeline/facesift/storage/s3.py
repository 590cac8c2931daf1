"""Objects in S3 and in services that speak its API."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from facesift.core.errors import ArchivedError, FacesiftError, GoneError, UnavailableError
from facesift.core.retry import Retry
from facesift.storage.aws import AwsService, RefusedError
from facesift.storage.uris import s3_uri, split_s3_uri

_DELETES_PER_REQUEST = 1000


class S3:
    def __init__(self, retry: Retry, *, requester_pays: bool = False) -> None:
        self._service = AwsService("S3", retry)
        self._payer = {"RequestPayer": "requester"} if requester_pays else {}

    def call(self, operation: str, uri: str, **request: Any) -> dict[str, Any]:
        """An answer's `Body` is read, so a connection that is cut part way is retried too."""
        bucket, _ = split_s3_uri(uri)
        request |= self._payer

        def ask(client: Any) -> dict[str, Any]:
            answer: dict[str, Any] = getattr(client, operation)(Bucket=bucket, **request)
            return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer

        return self._service.call(ask, s3_uri(bucket, ""))

    def get(self, uri: str, **request: Any) -> dict[str, Any]:
        return self.call("get_object", uri, Key=split_s3_uri(uri)[1], **request)

    def pages(self, uri: str, **request: Any) -> Iterator[dict[str, Any]]:
        """Each is retried by itself, so a restart of the service costs one page."""
        request["Prefix"] = split_s3_uri(uri)[1]
        while True:
            yield (page := self.call("list_objects_v2", uri, **request))
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def version(self, uri: str) -> str:
        """Raises `UnavailableError` with the cause."""
        try:
            try:
                answer = self.call("head_object", uri, Key=split_s3_uri(uri)[1])
                if answer["ETag"] == '""':  # SeaweedFS answers for a folder too
                    raise GoneError
                return object_version(answer["ContentLength"], answer["ETag"])
            except RefusedError as error:
                if error.http_status == 404:
                    raise
                # HEAD has no body to tell a forbidden object from expired credentials.
                answer = self.get(uri, Range="bytes=0-0")
                return object_version(answer["ContentRange"].rpartition("/")[2], answer["ETag"])
        except RefusedError as error:
            raise unavailable_object(error) from error


def object_version(size: int | str, etag: str) -> str:
    """Listings quote the ETag, and events do not."""
    return f"{size}-" + etag.strip('"')


def unavailable_object(error: RefusedError) -> UnavailableError:
    if error.http_status == 404:
        return GoneError()
    if error.code == "InvalidObjectState":
        return ArchivedError()
    return UnavailableError(
        f"S3 refused to give the object ({error.code}); grant access, or add --requester-pays if "
        "the bucket wants it, and rerun"
    )


class S3Store:
    def __init__(self, uri: str, retry_s: float) -> None:
        bucket, key = split_s3_uri(uri)
        self._root = s3_uri(bucket, f"{key.rstrip('/')}/" if key.strip("/") else "")
        self._s3 = S3(Retry(retry_s))

    def location(self, name: str = "") -> str:
        return (self._root + name).removesuffix("/")

    def names(self, folder: str, after: str = "") -> list[str]:
        return sorted(name for name, _ in self._listed(folder, after) if name)

    def fingerprints(self, folder: str, after: str = "") -> dict[str, str]:
        return {name: version for name, version in self._listed(folder, after) if version}

    def exists(self, name: str) -> bool:
        with self._explained("list", name):
            page = next(self._s3.pages(self._root + name, MaxKeys=1))
        return any(entry["Key"] == self._key(name) for entry in page.get("Contents", ()))

    def keeps_versions(self, name: str) -> bool:
        with self._explained("read", name):
            return "VersionId" in self._s3.call("head_object", self._root, Key=self._key(name))

    def read(self, name: str) -> bytes:
        with self._explained("read", name):
            return bytes(self._s3.get(self._root + name)["Body"])

    def write(self, name: str, data: bytes) -> None:
        with self._explained("write to", name):
            self._s3.call("put_object", self._root, Key=self._key(name), Body=data)

    def move(self, name: str, to: str) -> None:
        source = {"Bucket": split_s3_uri(self._root)[0], "Key": self._key(name)}
        with self._explained("write to", to):
            self._s3.call("copy_object", self._root, Key=self._key(to), CopySource=source)
        self.delete([name])

    def delete(self, names: Sequence[str]) -> None:
        for start in range(0, len(names), _DELETES_PER_REQUEST):
            keys = [{"Key": self._key(name)} for name in names[start:][:_DELETES_PER_REQUEST]]
            with self._explained("delete from", ""):
                request = {"Objects": keys, "Quiet": True}
                if errors := self._s3.call("delete_objects", self._root, Delete=request).get(
                    "Errors"
                ):
                    raise RefusedError(errors[0]["Code"], 403)

    def _listed(self, folder: str, after: str) -> Iterator[tuple[str, str]]:
        """Names and versions. A folder has none."""
        uri = self._root + (f"{folder}/" if folder else "")
        prefix = split_s3_uri(uri)[1]
        start = {"StartAfter": prefix + after} if after else {}
        with self._explained("list", folder):
            for page in self._s3.pages(uri, Delimiter="/", **start):
                for entry in page.get("Contents", ()):
                    yield entry["Key"][len(prefix) :], object_version(entry["Size"], entry["ETag"])
                for entry in page.get("CommonPrefixes", ()):
                    yield entry["Prefix"][len(prefix) : -1], ""

    def _key(self, name: str) -> str:
        return split_s3_uri(self._root + name)[1]

    @contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            if error.code == "NoSuchKey":
                raise FileNotFoundError(self.location(name)) from error
            raise FacesiftError(
                f"Cannot {action} {self.location(name)} ({error.code}); check the bucket's name "
                "and your permissions."
            ) from error
