"""SeaweedFS for S3, moto for SQS, and a proxy in front of either that can misbehave."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from urllib.parse import quote_plus, unquote, urlsplit
from urllib.request import urlopen

import boto3

from tests.support.commands import BIN, free_ports, is_listening, wait_for


def isolate_from_aws(endpoint="http://127.0.0.1:9"):
    """Nothing may reach a real account or a cloud's metadata service."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_ACCESS_KEY_ID="facesift-tests",
        AWS_SECRET_ACCESS_KEY="a-secret-of-the-tests",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=endpoint,
    )


class Server:
    _PORTS = 1

    def __init__(self):
        self.port = free_ports(self._PORTS)
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command, variables = self._command()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=os.environ | variables, **quiet)
        wait_for(self._is_ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self, service):
        return boto3.client(service, endpoint_url=self.url)

    def _is_ready(self):
        return is_listening(self.port)


class S3Server(Server):
    def __init__(self, folder):
        super().__init__()
        self._folder = Path(folder)
        self.s3 = self.client("s3")

    def new_bucket(self, *, versioned=False):
        name = f"b{uuid.uuid4().hex[:12]}"
        self.s3.create_bucket(Bucket=name)
        if versioned:
            self.s3.put_bucket_versioning(
                Bucket=name, VersioningConfiguration={"Status": "Enabled"}
            )
        return name

    def upload(self, bucket, key, data):
        """Returns the event that S3 would send."""
        answer = self.s3.put_object(Bucket=bucket, Key=key, Body=data)
        item = {"key": quote_plus(key, safe="/"), "size": len(data), "eTag": answer["ETag"][1:-1]}
        if "VersionId" in answer:
            item["versionId"] = answer["VersionId"]
        about = {"bucket": {"name": bucket}, "object": item}
        return json.dumps({"Records": [{"eventName": "ObjectCreated:Put", "s3": about}]})


class Seaweed(S3Server):
    _GUEST = ("a-guest-of-the-tests", "a-secret-of-the-guest")
    _PORTS = 8

    def kill(self):
        super().kill()
        for port in range(self.port, self.port + self._PORTS):
            for left_behind in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                left_behind.unlink()

    def credentials_denied(self, actions, resource):
        """Variables for a user who may do all but that, until the next call for its bucket."""
        denial = {
            "Effect": "Deny",
            "Principal": ["arn:aws:iam::000000000000:user/guest"],
            "Action": actions,
            "Resource": [f"arn:aws:s3:::{resource}{below}" for below in ("", "/*")],
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [denial]})
        self.s3.put_bucket_policy(Bucket=resource.partition("/")[0], Policy=policy)
        return dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), self._GUEST, strict=True))

    def _command(self):
        assert shutil.which("weed"), "SeaweedFS is not on the path; `make test` installs it"
        owner = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        users = [
            {"name": name, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": may}
            for name, (key, secret), may in (
                ("owner", owner, ["Admin"]),
                ("guest", self._GUEST, ["Read", "Write", "List"]),
            )
        ]
        self._folder.mkdir(exist_ok=True)
        (self._folder / "users.json").write_text(json.dumps({"identities": users}))
        ports = product(("s3", "master", "volume", "filer"), ("port", "port.grpc"))
        options = {
            "master.telemetry": "false",
            "ip": "127.0.0.1",
            "dir": self._folder,
            "s3": "true",
            "s3.config": self._folder / "users.json",
            "s3.port.iceberg": 0,
            "volume.max": 10_000,  # each bucket takes its own
            "master.peers": "none",
            **{".".join(name): port for port, name in enumerate(ports, self.port)},
        }
        flags = [f"-{name}={value}" for name, value in options.items()]
        variables = {"HOME": str(self._folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        return ["weed", "-logtostderr", "server", *flags], variables


class Minio(S3Server):
    """No longer maintained. It is kept for what SeaweedFS lacks: its events, and checksums."""

    def _command(self):
        assert shutil.which("minio"), "MinIO is not on the path; `make test` installs it"
        return ["minio", "server", "--address", f"127.0.0.1:{self.port}", self._folder], {
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
            "HOME": str(self._folder),
        }

    def _is_ready(self):
        with suppress(OSError), urlopen(f"{self.url}/minio/health/cluster"):
            return True
        return False


class Moto(Server):
    def _command(self):
        return [BIN / "moto_server", "-H", "127.0.0.1", "-p", str(self.port)], {}


class Queue:
    """With a dead-letter queue."""

    def __init__(self, moto, *, receives=100):
        self._sqs, name = moto.client("sqs"), uuid.uuid4().hex
        self._dead = self._sqs.create_queue(QueueName=f"{name}-dead")["QueueUrl"]
        redrive = {"deadLetterTargetArn": self._arn(self._dead), "maxReceiveCount": receives}
        attributes = {"VisibilityTimeout": "5", "RedrivePolicy": json.dumps(redrive)}
        self.url = self._sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
        self.arn = self._arn(self.url)

    def send(self, *bodies):
        for body in bodies:
            self._sqs.send_message(QueueUrl=self.url, MessageBody=body)

    def counts(self):
        """Visible, and held by a consumer."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        found = self._sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=names)
        return tuple(int(found["Attributes"][name]) for name in names)

    def peek(self, *, dead=False):
        answer = self._sqs.receive_message(
            QueueUrl=self._dead if dead else self.url, MaxNumberOfMessages=10, VisibilityTimeout=0
        )
        return [message["Body"] for message in answer.get("Messages", ())]

    def _arn(self, url):
        answer = self._sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
        return answer["Attributes"]["QueueArn"]


CUT = "cut"


class Proxy(ThreadingHTTPServer):
    """`fault(action, path)` may wait, and may return CUT or an S3 error's (status, code)."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.url, self.target = f"http://127.0.0.1:{self.server_port}", server.port
        self.fault = lambda _action, _path: None
        self.requester_pays = set()  # buckets; SeaweedFS has no such setting
        self.failures = 0  # to reach the server
        self.answered = []  # action, path, bytes
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Quietly, since the tests kill clients and servers."""
        self.failures += isinstance(sys.exception(), ConnectionRefusedError)


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _forward(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        action = self.headers.get("X-Amz-Target", self.command).removeprefix("AmazonSQS.")
        fault = self.server.fault(action, unquote(self.path))
        bucket = urlsplit(self.path).path.split("/")[1]
        if bucket in self.server.requester_pays and "x-amz-request-payer" not in self.headers:
            fault = 403, "AccessDenied"
        if isinstance(fault, tuple):
            body = f"<Error><Code>{fault[1]}</Code></Error>".encode()
            status, headers = fault[0], [("Content-Length", len(body))]
        else:
            upstream = http.client.HTTPConnection("127.0.0.1", self.server.target)
            upstream.request(self.command, self.path, sent, dict(self.headers))
            answer = upstream.getresponse()
            body, status = answer.read(), answer.status
            headers = [each for each in answer.getheaders() if each[0] != "Transfer-Encoding"]
            if answer.getheader("Content-Length") is None:
                headers.append(("Content-Length", len(body)))
            upstream.close()
            self.server.answered.append((action, unquote(self.path), len(body)))
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if fault == CUT else body)
        if fault == CUT:
            self.connection.shutdown(socket.SHUT_RDWR)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _forward

    def log_message(self, *_):
        pass
