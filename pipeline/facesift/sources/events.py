"""The objects that an SQS message announces: directly from S3, or through SNS or EventBridge."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_plus

from facesift.storage.s3 import object_version
from facesift.storage.uris import s3_uri

_ARRIVALS = ("ObjectCreated:", "ObjectRestore:Completed")
_EVENTBRIDGE_ARRIVALS = ("Object Created", "Object Restore Completed")


class MalformedError(Exception):
    """The message is not an S3 event."""


@dataclass(frozen=True)
class Upload:
    # What its key may mean, the likelier first: EventBridge's is not always encoded.
    uris: tuple[str, ...]
    version: str  # empty if the event does not say


def announced_uploads(body: str) -> list[Upload]:
    """Empty for a test event, and for an event that is not an object's arrival."""
    try:
        event = json.loads(body)
        if event.get("Type") == "Notification":
            event = json.loads(event["Message"])
        if event.get("Event") == "s3:TestEvent":
            return []
        if event.get("source") == "aws.s3":
            is_arrival = event["detail-type"] in _EVENTBRIDGE_ARRIVALS
            return [_upload(event["detail"], is_surely_encoded=False)] if is_arrival else []
        return [
            _upload(record["s3"], is_surely_encoded=True)
            for record in event["Records"]
            if record["eventName"].removeprefix("s3:").startswith(_ARRIVALS)
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MalformedError from error


def _upload(detail: dict[str, Any], *, is_surely_encoded: bool) -> Upload:
    bucket, item = detail["bucket"]["name"], detail["object"]
    keys = [unquote_plus(item["key"]), *([] if is_surely_encoded else [item["key"]])]
    if not re.fullmatch(r"[\w.-]+", bucket) or not keys[0]:
        raise ValueError("no bucket or no key")
    "".join([bucket, *keys]).encode()  # JSON can hold half a character, which no key has
    etag = item.get("eTag") or item.get("etag")
    version = object_version(int(item["size"]), etag) if etag and "size" in item else ""
    return Upload(tuple(dict.fromkeys(s3_uri(bucket, key) for key in keys)), version)
