"""Events as moto's S3 sends them, by each route."""

import json
import uuid

import pytest

from facesift.sources.events import MalformedError, announced_uploads
from tests.support.aws import Queue
from tests.support.commands import wait_for

KEY = "in/a b+c%20顔.mp4"
CREATED = {"Events": ["s3:ObjectCreated:*"]}


def direct(moto, queue):
    return {"QueueConfigurations": [{"QueueArn": queue.arn, **CREATED}]}


def through_sns(moto, queue):
    sns = moto.client("sns")
    topic = sns.create_topic(Name=uuid.uuid4().hex)["TopicArn"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue.arn)
    return {"TopicConfigurations": [{"TopicArn": topic, **CREATED}]}


def through_eventbridge(moto, queue):
    events = moto.client("events")
    events.put_rule(Name="uploads", EventPattern=json.dumps({"source": ["aws.s3"]}))
    events.put_targets(Rule="uploads", Targets=[{"Id": "queue", "Arn": queue.arn}])
    return {"EventBridgeConfiguration": {}}


@pytest.mark.parametrize("route", [direct, through_sns, through_eventbridge])
def test_an_upload_is_announced_by_every_route(route, moto):
    s3, queue, bucket = moto.client("s3"), Queue(moto), uuid.uuid4().hex
    s3.create_bucket(Bucket=bucket)
    s3.put_bucket_notification_configuration(
        Bucket=bucket, NotificationConfiguration=route(moto, queue)
    )
    etag = s3.put_object(Bucket=bucket, Key=KEY, Body=b"12345")["ETag"].strip('"')
    s3.delete_object(Bucket=bucket, Key=KEY)
    (upload,) = wait_for(
        lambda: [each for body in queue.peek() for each in announced_uploads(body)]
    )
    assert f"s3://{bucket}/{KEY}" in upload.uris
    assert len(upload.uris) == 1 or route is through_eventbridge
    assert upload.version == f"5-{etag}"


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[1]",
        "{}",
        '{"Records": [{"eventName": "ObjectCreated:Put"}]}',
        '{"Type": "Notification", "Message": "hello"}',
        '{"source": "aws.s3", "detail-type": "Object Created", "detail": '
        '{"bucket": {"name": "b"}, "object": {"key": "\\ud800"}}}',
        "[" * 100_000,
    ],
    ids=range(7),
)
def test_anything_else_is_malformed(body):
    with pytest.raises(MalformedError):
        announced_uploads(body)
