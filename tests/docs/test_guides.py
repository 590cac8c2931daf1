"""Each guide's `sh` blocks, run in order. Its `text` blocks must be in what they print."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np

from facesift.inference.bundle import load_bundle
from tests.support.clips import write_clip
from tests.support.commands import BIN, free_ports
from tests.support.datasets import ffpp_tree, planted_videos
from tests.support.outputs import write_labels
from tests.support.portraits import scene
from tests.support.server import Receiver

ROOT = Path(__file__).parents[2]


def shape_of(text):
    """Without what differs by machine: numbers, folders, hashes and spacing."""
    text = re.sub(r"\S*/(?=\S)", "", text)
    return " ".join(re.sub(r"\b[0-9a-f]{8,}\b|[+-]?\d[\d.,]*", "#", text).split())


def follow(page, folder, swaps=(), **variables):
    text = (ROOT / page).read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    for written, ours in swaps:
        assert written in script
        script = script.replace(written, ours)
    (folder / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(BIN), os.environ["PATH"], str(ROOT / ".tools/apart/bin")])
    with (
        (log := folder / "printed").open("w") as file,
        subprocess.Popen(
            ["bash", "-euc", f"{script}wait"],
            cwd=folder,
            env=os.environ | {"PATH": path} | variables,
            stdout=file,
            stderr=file,
            start_new_session=True,
        ) as shell,
    ):
        try:
            assert shell.wait(900) == 0, log.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = shape_of(log.read_text())
    for block in re.findall(r"```text\n(.*?)```", text, re.DOTALL):
        for line in block.splitlines():
            assert shape_of(line) in printed, log.read_text()
    return log.read_text()


def test_screening_an_archive(tmp_path):
    port = [("serve --output", f"serve --port {free_ports()} --output")]
    assert "serving" in follow("docs/guides/archive.md", tmp_path, port)
    assert (tmp_path / "unjudged.csv").read_text().count(",cannot_tell,") == 3


def test_screening_uploads(tmp_path, s3_server, moto):
    services = {"AWS_ENDPOINT_URL": s3_server.url, "AWS_ENDPOINT_URL_SQS": moto.url}
    services["HTTPS_PROXY"] = "http://127.0.0.1:9"  # so that nothing can reach AWS itself
    queues = [("aws sqs", f"aws --endpoint-url {moto.url} sqs")]
    with Receiver() as receiver:
        given = {"BUCKET": s3_server.new_bucket(), "HOOK": receiver.url}
        follow("docs/guides/uploads.md", tmp_path, queues, **services, **given)
    assert receiver.names() == {"forged.mp4"}


def test_hosting_on_triton(tmp_path):
    follow("docs/guides/triton.md", tmp_path, [("8001", str(free_ports(3)))])


def test_fine_tuning_and_rolling_back(tmp_path, clip):
    planted_videos(tmp_path / "my-videos", 4, seed=0)
    ffpp_tree(tmp_path / "FF++", clip)
    (tmp_path / "held-out").mkdir()
    labels = [(f"{number}.mp4", "fake" if number < 10 else "real") for number in range(40)]
    for seed, (name, _) in enumerate(labels):
        face = scene(160, 160, ("astronaut", 0, 0, 160))
        pattern = np.random.default_rng(seed).integers(-9, 9, (20, 20, 1)).repeat(8, 0).repeat(8, 1)
        write_clip(tmp_path / "held-out" / name, [np.clip(face + pattern, 0, 255).astype(np.uint8)])
    write_labels(tmp_path / "labels.csv", [(*row, row[0]) for row in labels], "path,label,group")
    follow("docs/guides/fine-tune.md", tmp_path, [("steps=1000", "steps=2 --set batch_size=4")])
    served = [(tmp_path / f"repository/sifter/{n}/model.onnx").read_bytes() for n in (1, 2, 3)]
    assert served[0] == served[2] != served[1]
    assert load_bundle(tmp_path / "mine").card.name == "mine"
