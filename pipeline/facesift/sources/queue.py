"""An SQS queue whose messages stay hidden from others for as long as we hold them."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from facesift.core.errors import FacesiftError
from facesift.core.retry import Retry
from facesift.storage.aws import AwsService, RefusedError
from facesift.storage.uris import without_secrets

_BATCH = 10  # SQS's most
_LONG_POLL_S = 5  # and so the longest that stopping has to wait
_SHORTEST_VISIBILITY_S, _LONGEST_RENEWAL_S = 5, 30


@dataclass(frozen=True)
class Message:
    id: str
    receipt: str
    body: str


class MessageQueue:
    """One thread receives and one renews, so that neither waits for the job, nor it for them."""

    def __init__(self, url: str, retry_s: float) -> None:
        self._url = without_secrets(url)
        self._sqs = AwsService("SQS", Retry(retry_s), **_client_options(self._url))
        self._visibility_s = max(self._attribute("VisibilityTimeout"), _SHORTEST_VISIBILITY_S)
        self.depth = 0  # about how many messages wait in the queue
        self._received: list[Message] = []
        self._failure: Exception | None = None
        self._held: set[Message] = set()
        self._room = 0
        self._changed = threading.Condition()
        self._receiving = True
        self._closed = threading.Event()
        self._threads = [
            threading.Thread(target=self._guarded, args=[loop], daemon=True)
            for loop in (self._receive, self._renew)
        ]
        for thread in self._threads:
            thread.start()

    def take(self, room: int, wait_s: float) -> list[Message]:
        """No more than `room` are received ahead, so that other watchers get their share."""
        with self._changed:
            self._room = room
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._received or self._failure, wait_s if room else 0)
            if self._failure:
                raise self._failure
            taken, self._received = self._received[:room], self._received[room:]
            self._room -= len(taken)
        return taken

    def delete(self, messages: Sequence[Message]) -> None:
        """One whose deletion fails comes again, and is found to be done."""
        self.leave(messages)
        self._call_for_each("delete_message_batch", messages)

    def leave(self, messages: Sequence[Message]) -> None:
        """Let them come again, until SQS moves them to the dead-letter queue."""
        with self._changed:
            self._held.difference_update(messages)

    def stop_receiving(self) -> None:
        with self._changed:
            self._receiving = False
            self._changed.notify_all()

    def close(self) -> None:
        """Hands back what is still held, for another watcher to take at once."""
        self.stop_receiving()
        self._closed.set()
        for thread in self._threads:
            thread.join(_LONG_POLL_S + 1)
        self._sqs.retry.limit_s = 1  # if SQS is down, they come back by themselves
        with suppress(FacesiftError):
            self._set_visibility(0)

    def _receive(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted > 0 or not self._receiving)
                if not self._receiving:
                    return
                count = min(self._wanted, _BATCH)
            answer = self._call(
                "receive_message",
                MaxNumberOfMessages=count,
                WaitTimeSeconds=_LONG_POLL_S,
                VisibilityTimeout=self._visibility_s,
            )
            with self._changed:
                for each in answer.get("Messages", ()):
                    self._received.append(
                        Message(each["MessageId"], each["ReceiptHandle"], each["Body"])
                    )
                    self._held.add(self._received[-1])
                self._changed.notify_all()

    @property
    def _wanted(self) -> int:
        return self._room - len(self._received)

    def _renew(self) -> None:
        while not self._closed.wait(min(_LONGEST_RENEWAL_S, self._visibility_s / 3)):
            self._set_visibility(self._visibility_s)
            self.depth = self._attribute("ApproximateNumberOfMessages")

    def _attribute(self, name: str) -> int:
        return int(self._call("get_queue_attributes", AttributeNames=[name])["Attributes"][name])

    def _set_visibility(self, seconds: int) -> None:
        with self._changed:
            held = list(self._held)
        self._call_for_each("change_message_visibility_batch", held, VisibilityTimeout=seconds)

    def _guarded(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        except Exception as error:  # handed to the job's thread, which raises it
            self._failure = error

    def _call_for_each(self, operation: str, messages: Sequence[Message], **fields: int) -> None:
        for start in range(0, len(messages), _BATCH):
            entries = [
                {"Id": str(place), "ReceiptHandle": message.receipt, **fields}
                for place, message in enumerate(messages[start : start + _BATCH])
            ]
            self._call(operation, Entries=entries)

    def _call(self, operation: str, **request: Any) -> Any:
        try:
            return self._sqs.call(
                lambda client: getattr(client, operation)(QueueUrl=self._url, **request), self._url
            )
        except RefusedError as error:
            raise FacesiftError(
                f"SQS refused {operation} on {self._url} ({error.code}); check the queue's URL "
                "and your permissions."
            ) from error


def _client_options(url: str) -> dict[str, str | None]:
    """boto3 goes by its own settings, and ignores where the queue's URL points."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.path.strip("/"):
        raise FacesiftError(
            f"{url} is not a queue's URL; give one like "
            "https://sqs.REGION.amazonaws.com/ACCOUNT/NAME."
        )
    if on_aws := re.search(r"sqs(?:-fips)?\.([a-z0-9-]+)\.(amazonaws\.|api\.aws)", parts.netloc):
        return {"region_name": on_aws[1]}
    if os.environ.get("AWS_ENDPOINT_URL_SQS") or parts.netloc.endswith(".amazonaws.com"):
        return {}
    return {"endpoint_url": f"{parts.scheme}://{parts.netloc}"}
