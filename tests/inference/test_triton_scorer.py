"""The scorer against NVIDIA's real server."""

import re
import subprocess
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest

from facesift.core.errors import FacesiftError
from facesift.hosting.repository import onnx_servable, publish
from facesift.inference.bundle import load_bundle
from facesift.inference.choice import choose_models
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES
from facesift.inference.scorer import BATCHES_IN_FLIGHT, Assessment, BatchingStream, blank
from facesift.inference.triton_server import Endpoint
from tests.support.bundles import write_bundle
from tests.support.commands import assert_one_line_error, free_ports, run, wait_for
from tests.support.contract import check_in_process_and_on_triton, face_crops
from tests.support.triton import LocalTriton

MANUAL = Path(__file__).parents[2] / "docs/reference/serving.md"


@pytest.mark.parametrize("name", ["sifter", "starter"])
def test_a_shipped_model_keeps_the_contract(name, triton):
    check_in_process_and_on_triton(name, triton)


def test_more_faces_than_the_servers_largest_batch_keep_the_contract(triton, brightness):
    check_in_process_and_on_triton(brightness, triton, faces=45)


def test_the_manuals_plain_client_works(triton, capsys):
    triton.serve("sifter")
    example = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert len(example.splitlines()) <= 10
    names = {}
    exec(example.replace("127.0.0.1:8001", triton.address), names)
    (local,) = choose_models(["sifter"])
    expected = InProcessScorer(local.bundle).score(names["faces"])
    np.testing.assert_allclose(names["answer"].as_numpy("score")[:, 0], expected, atol=1e-4)
    assert local.card.sha256 in capsys.readouterr().out
    triton.remove("sifter")


def test_a_model_is_chosen_by_name_version_or_bundle(triton, tmp_path):
    old, new = (write_bundle(tmp_path / str(d) / "chosen", divisor=d) for d in (255.0, 510.0))
    for folder in (old, new):
        triton.serve(folder)
    for wanted, folder in [("chosen", new), ("chosen:1", old), (str(old), old), (new, new)]:
        (model,) = choose_models([wanted], triton=triton.address)
        assert model.card == load_bundle(folder).card
    for wanted, message in [("chosen:3", "versions 1, 2"), ("none", "no model"), ("a:b", "NAME:V")]:
        with pytest.raises(FacesiftError, match=message):
            choose_models([wanted], triton=triton.address)
    triton.remove("chosen")


def test_a_served_model_that_is_unfit_is_refused_before_any_work(triton, tmp_path, clip):
    unfit = {
        "never trained": write_bundle(tmp_path / "untrained", trained_on=[]),
        "--allow-other-crop": write_bundle(tmp_path / "stills", crop={"kind": "still"}),
        "has no card": write_bundle(tmp_path / "by-hand"),
        "finite score": write_bundle(tmp_path / "overflows"),
        "does not take batches": write_bundle(tmp_path / "smaller"),
    }
    staged = tmp_path / "staged"
    for folder in unfit.values():
        publish(onnx_servable(load_bundle(folder)), staged)
    edits = {"by-hand": ("facesift.card", "other"), "smaller": ("[384, 384, 3]", "[-1, 384, 3]")}
    for name, (before, after) in edits.items():
        config = staged / name / "config.pbtxt"
        config.write_text(config.read_text().replace(before, after, 1))
    infinite = write_bundle(tmp_path / "infinite", divisor=0.0) / "model.onnx"
    infinite.replace(staged / "overflows/1/model.onnx")
    for message, folder in unfit.items():
        (staged / folder.name).rename(triton.repository / folder.name)
        wait_for(lambda name=folder.name: triton.has(name, 1))
        with pytest.raises(FacesiftError, match=message):
            choose_models([folder.name], triton=triton.address)
    finished = run(
        "screen", clip, "-o", tmp_path / "out", "--triton", triton.address, "--model", "x"
    )
    assert_one_line_error(finished, "no model 'x'")
    assert not (tmp_path / "out").exists()


def test_an_empty_output_is_no_score(triton, monkeypatch):
    scorer = choose_models(["brightness"], triton=triton.address)[0].open()
    infer = scorer._server._client.infer

    def emptied(*given, **options):  # as the Python backend answers under NumPy 2
        answer = infer(*given, **options)
        answer.get_response().raw_output_contents[0] = b""
        return answer

    monkeypatch.setattr(scorer._server._client, "infer", emptied)
    with pytest.raises(FacesiftError, match="empty"):
        scorer.score(blank(FACES, 2))


def test_nothing_listening_is_one_clear_error():
    with pytest.raises(FacesiftError, match="kept failing for 1 s"):
        choose_models(["starter"], triton=f"127.0.0.1:{free_ports()}", retry_s=1)


def test_requests_go_out_early_and_their_number_is_bounded():
    unanswered = []

    class Request(Future):
        def result(self):
            unanswered.remove(self)
            return Assessment(np.zeros(2), None)

    def send(_crops):
        unanswered.append(Request())
        return unanswered[-1]

    stream, counts = BatchingStream(send, batch=2, embedding_size=0), []
    for _ in range(10):
        stream.add(blank(FACES, 2), [0, 1])
        counts.append(len(unanswered))
    assert counts == [min(n, BATCHES_IN_FLIGHT) for n in range(1, 11)]
    assert len(stream.finish()) == 20


def test_tls_and_authorisation(tmp_path, brightness, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    options = [
        "--grpc-use-ssl=true",
        f"--grpc-server-cert={certificate}",
        f"--grpc-server-key={key}",
        "--grpc-restricted-protocol=metadata,model-config,inference:key=sesame",
    ]

    def connect():
        return choose_models(["brightness"], triton=f"tls://{server.address}", retry_s=1)[0]

    monkeypatch.setenv("FACESIFT_TRITON_HEADER", "triton-grpc-protocol-key")
    monkeypatch.setenv("FACESIFT_TRITON_AUTHORIZATION", "a-wrong-guess")
    with LocalTriton(tmp_path, brightness, options) as server:
        with pytest.raises(FacesiftError, match=r"(?i)certificate|handshake"):
            connect()
        monkeypatch.setenv("FACESIFT_TRITON_CA", str(certificate))
        with pytest.raises(FacesiftError, match="refused access") as refused:
            connect()
        assert "a-wrong-guess" not in str(refused.value)
        monkeypatch.setenv("FACESIFT_TRITON_AUTHORIZATION", "sesame\n")
        model = connect()
        assert "sesame" not in repr(model)
        assert model.open().score(face_crops(1)) == pytest.approx(face_crops(1).mean() / 255, 1e-3)


def test_a_secret_is_not_sent_in_the_clear_or_allowed_to_add_headers(monkeypatch):
    monkeypatch.setenv("FACESIFT_TRITON_AUTHORIZATION", "Bearer abc")
    assert Endpoint.parse("TLS://triton.example").headers == {"authorization": "Bearer abc"}
    with pytest.raises(FacesiftError, match="unencrypted"):
        Endpoint.parse("triton.example:8001")
    monkeypatch.setenv("FACESIFT_TRITON_AUTHORIZATION", "Bearer abc\r\nx-admin: 1")
    with pytest.raises(FacesiftError, match="one line"):
        Endpoint.parse("localhost:8001")
