"""The OpenTofu module, applied to moto by the real AWS provider: `make test-aws`."""

import json
import re
import signal
from types import SimpleNamespace
from urllib.request import urlopen

import boto3
import pytest
from moto.server import ThreadedMotoServer

from facesift import read_results
from tests.deploy.chart import CHART, container, render, words_of
from tests.deploy.support import DEPLOY, ROOT, call, tool
from tests.support.commands import free_ports, running, wait_for

pytestmark = pytest.mark.aws_provider

ACCOUNT = "123456789012"  # moto's
OIDC = "oidc.eks.us-east-1.amazonaws.com/id/ABC"
KEY = f"arn:aws:kms:us-east-1:{ACCOUNT}:key/"
LONGEST_RUN_S = 180
UPLOADS = "new видео*$/"
# A bucket of facesift's own, with every option.
OWN = {
    "uploads": f"s3://videos/{UPLOADS}",
    "archives": ["s3://archive"],
    "results": "s3://videos/results",
    "model_repository": "s3://models/triton/",
    "bucket_notification": "replace",
    "eks": {"oidc_provider_arn": f"arn:aws:iam::{ACCOUNT}:oidc-provider/{OIDC}", "namespace": "ns"},
    "kms_key_arns": {kind: [KEY + kind] for kind in ("videos", "results", "models")},
}
# A bucket that already notifies someone else.
SHARED = {
    "name": "shared",
    "uploads": "s3://shared",
    "results": "s3://shared/results/",
    "bucket_notification": "keep",
    "trusted_arns": [f"arn:aws:iam::{ACCOUNT}:role/machine"],
    "allow_compaction": True,
}


def tofu(folder, modules, env, *words, check=True):
    """The provider is used where it lies: `tofu init` would hash its 1.3 GB or ask a registry."""
    (provider,) = ROOT.glob(".tools/aws-provider/plugins/*/hashicorp/aws/*/*")
    (folder / "tofurc").write_text(
        f'provider_installation {{\n dev_overrides {{ "hashicorp/aws" = "{provider}" }}\n}}'
    )
    (folder / "facesift").symlink_to(DEPLOY / "aws")
    root = {
        # Through a variable, so that one plan reports every mistake.
        "variable": {"given": {"default": modules}},
        "module": {
            name: {"source": "./facesift"} | {key: f"${{var.given.{name}.{key}}}" for key in each}
            for name, each in modules.items()
        },
        "output": {name: {"value": f"${{module.{name}}}"} for name in modules},
    }
    (folder / "main.tf.json").write_text(json.dumps(root))
    env = {**env, "HOME": str(folder), "TF_CLI_CONFIG_FILE": str(folder / "tofurc")}
    call("tofu", "get", env=env, cwd=folder)
    for _ in range(3):
        # OpenTofu gives it a minute to start, which a slow disk can miss page by page.
        for binary in provider.iterdir():
            with binary.open("rb") as file:
                while file.read(2**24):
                    pass
        # The two can also spin at each other for ever; `timeout` ends them both.
        limited = ("--signal=KILL", LONGEST_RUN_S, tool("tofu"), *words, "-json")
        finished = call("timeout", *limited, env=env, cwd=folder, check=False)
        never_started = re.search(
            "failed to instantiate provider|waiting for plugin", finished.stdout
        )
        if finished.returncode != -signal.SIGKILL and not never_started:
            break
    assert finished.returncode == 0 or not check, finished.stdout + finished.stderr
    return [json.loads(line) for line in finished.stdout.splitlines()]


@pytest.fixture(scope="module")
def aws():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CHECKPOINT_DISABLE": "1",
    }
    session = boto3.Session("dummy", "dummy", region_name="us-east-1")
    names = ("cloudwatch", "iam", "s3", "sqs")
    clients = {name: session.client(name, endpoint_url=env["AWS_ENDPOINT_URL"]) for name in names}
    yield SimpleNamespace(env=env, **clients)
    server.stop()


@pytest.fixture(scope="module")
def applied(aws, tmp_path_factory):
    for bucket in ("videos", "shared"):
        aws.s3.create_bucket(Bucket=bucket)
    theirs = aws.sqs.create_queue(QueueName="theirs")["QueueUrl"]
    notify = {"QueueArn": attribute(aws, theirs, "QueueArn"), "Events": ["s3:ObjectCreated:*"]}
    aws.s3.put_bucket_notification_configuration(
        Bucket="shared",
        NotificationConfiguration={"QueueConfigurations": [notify], "EventBridgeConfiguration": {}},
    )
    aws.sqs.purge_queue(QueueUrl=theirs)  # of S3's test event
    modules = {"own": OWN, "shared": SHARED}
    lines = tofu(tmp_path_factory.mktemp("tofu"), modules, aws.env, "apply", "-auto-approve")
    outputs = {name: each["value"] for name, each in lines[-1]["outputs"].items()}
    return SimpleNamespace(theirs=theirs, **outputs)


def attribute(aws, queue, name):
    return aws.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=[name])["Attributes"][name]


def take(aws, queue):
    messages = aws.sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", [])
    for message in messages:
        aws.sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
    return [message["Body"] for message in messages]


def announced(aws, queue):
    return [json.loads(body)["detail"]["object"]["key"] for body in take(aws, queue)]


def grants(aws, role):
    """Each action that the role has, on what, and on which condition."""
    policy = aws.iam.get_role_policy(RoleName=role, PolicyName="access")["PolicyDocument"]

    def listed(value):
        return value if isinstance(value, list) else [value]

    return {
        (action, resource.removeprefix("arn:aws:s3:::"), *condition.values())
        for statement in policy["Statement"]
        for condition in [statement.get("Condition", {}).get("StringLike", {})]
        for action in listed(statement["Action"])
        for resource in listed(statement["Resource"])
    }


def test_only_new_objects_in_the_folder_are_announced(aws, applied):
    for key in (f"{UPLOADS}a.mp4", f"{UPLOADS[:-1]}2/b.mp4", "results/videos/c.parquet"):
        aws.s3.put_object(Bucket="videos", Key=key, Body=b"x")
        aws.s3.delete_object(Bucket="videos", Key=key)
    assert announced(aws, applied.own["queue_url"]) == [f"{UPLOADS}a.mp4"]
    assert not take(aws, applied.shared["queue_url"])


def test_an_upload_gets_a_row_from_the_charts_watcher(aws, applied, clip, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", aws.env["AWS_ENDPOINT_URL"])
    queue, key, port = applied.own["queue_url"], f"{UPLOADS}a+b 100%.mp4", free_ports()
    objects = render(
        output=OWN["results"],
        options=["--workers=1", "--frames=2", "--metrics-host=127.0.0.1", f"--metrics-port={port}"],
        watcher={"queueUrl": queue},
        triton={"repository": ""},
    )
    aws.s3.put_object(Bucket="videos", Key=key, Body=clip.read_bytes())

    def is_deleted():
        assert watcher.poll() is None, watcher.stderr.read()
        counts = ("ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible")
        return all(attribute(aws, queue, name) == "0" for name in counts)

    def page(path):
        with urlopen(f"http://127.0.0.1:{port}{path}") as answer:
            return answer.read().decode()

    with running(*words_of("watcher", objects)[1:]) as watcher:
        wait_for(is_deleted)
        assert page(container("watcher", objects)["livenessProbe"]["httpGet"]["path"])
        served = set(re.findall(r"^\w+", page("/metrics"), re.M))
        watcher.terminate()
        assert watcher.wait() == 0
    assert set(re.findall(r"facesift_\w+", (CHART / "alerts.yaml").read_text())) <= served
    (row,) = read_results(OWN["results"]).to_pylist()
    assert (row["uri"], row["status"]) == (f"s3://videos/{key}", "scored")


def test_a_shared_bucket_keeps_its_other_notification(aws, applied):
    aws.s3.put_object(Bucket="shared", Key="a.mp4", Body=b"x")
    assert announced(aws, applied.shared["queue_url"]) == ["a.mp4"]
    assert len(take(aws, applied.theirs)) == 1


def test_a_message_that_nobody_finishes_becomes_a_dead_letter_under_an_alarm(aws, applied):
    queue, dead = applied.shared["queue_url"], applied.shared["dead_letter_queue_url"]
    aws.sqs.send_message(QueueUrl=queue, MessageBody="not an event")
    tries = [aws.sqs.receive_message(QueueUrl=queue, VisibilityTimeout=0) for _ in range(12)]
    assert sum("Messages" in answer for answer in tries) == 10
    assert take(aws, dead) == ["not an event"]
    (alarm,) = aws.cloudwatch.describe_alarms(AlarmNames=["shared-dead-letters"])["MetricAlarms"]
    assert dead.endswith("/" + alarm["Dimensions"][0]["Value"])


def test_only_the_rule_may_send(aws, applied):
    rule = f"arn:aws:events:us-east-1:{ACCOUNT}:rule/facesift"
    for queue in (applied.own["queue_url"], applied.own["dead_letter_queue_url"]):
        (statement,) = json.loads(attribute(aws, queue, "Policy"))["Statement"]
        assert statement["Resource"] == attribute(aws, queue, "QueueArn")
        assert statement["Principal"] == {"Service": "events.amazonaws.com"}
        assert statement["Condition"] == {"ArnEquals": {"aws:SourceArn": rule}}


def test_the_roles_grant_this_and_no_more(aws, applied):
    queue = attribute(aws, applied.own["queue_url"], "QueueArn")
    receiving = ("ChangeMessageVisibility", "DeleteMessage", "GetQueueAttributes", "ReceiveMessage")
    uploads, through_s3 = "new видео${*}${$}/*", "s3.*.amazonaws.com"
    assert grants(aws, "facesift") == {
        *((f"sqs:{action}", queue) for action in receiving),
        ("s3:ListBucket", "videos", uploads),
        ("s3:ListBucket", "videos", "results/*"),
        ("s3:ListBucket", "archive"),
        ("s3:GetObject", f"videos/{uploads}"),
        ("s3:GetObject", "videos/results/*"),
        ("s3:GetObject", "archive/*"),
        ("s3:PutObject", "videos/results/*"),
        ("kms:Decrypt", KEY + "videos", through_s3),
        ("kms:Decrypt", KEY + "results", through_s3),
        ("kms:GenerateDataKey", KEY + "results", through_s3),
    }
    assert grants(aws, "facesift-triton") == {
        ("s3:ListBucket", "models"),
        ("s3:GetObject", "models/triton/*"),
        ("kms:Decrypt", KEY + "models", through_s3),
    }
    deleting = [grant for grant in grants(aws, "shared") if grant[0] == "s3:DeleteObject"]
    assert deleting == [("s3:DeleteObject", "shared/results/*")]


def test_each_role_trusts_only_whom_it_was_given(aws, applied):
    def trust(arn):
        role = aws.iam.get_role(RoleName=arn.split("/")[1])["Role"]
        (statement,) = role["AssumeRolePolicyDocument"]["Statement"]
        return statement

    for output, account in (("role_arn", "facesift"), ("triton_role_arn", "facesift-triton")):
        assert trust(applied.own[output])["Condition"]["StringEquals"] == {
            f"{OIDC}:aud": "sts.amazonaws.com",
            f"{OIDC}:sub": f"system:serviceaccount:ns:{account}",
        }
    assert trust(applied.shared["role_arn"])["Principal"] == {"AWS": SHARED["trusted_arns"][0]}


def test_mistakes_are_refused_before_anything_is_made(aws, tmp_path):
    mistakes = {
        "s3://BUCKET": {"uploads": "videos/new"},
        "could overwrite": {"results": "s3://videos"},
        'Choose "keep"': {"bucket_notification": "yes"},
        "Nobody could": {"eks": None},
        "no wildcard": {"trusted_arns": ["*"]},
        "not by an alias": {"kms_key_arns": {"videos": ["alias/videos"]}},
        "as a variable": {"archives": ["s3://archive/&{aws:username}"]},
        "stay in eu-west-1": {"uploads": "s3://elsewhere"},
    }
    aws.s3.create_bucket(Bucket="videos")
    aws.s3.create_bucket(
        Bucket="elsewhere", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
    )
    modules = {f"m{number}": OWN | each for number, each in enumerate(mistakes.values())}
    lines = tofu(tmp_path, modules, aws.env, "plan", check=False)
    errors = [line["diagnostic"]["detail"] for line in lines if line["@level"] == "error"]
    assert [phrase for phrase in mistakes if phrase not in "\n".join(errors)] == [], errors
