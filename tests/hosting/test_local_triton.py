"""`facesift triton` on a machine that stalls, or runs out of memory."""

import shutil
import threading
from contextlib import closing

import pytest

from facesift.core.errors import FacesiftError
from facesift.hosting.local_triton.heartbeat import without_heartbeat_check
from facesift.hosting.repository import onnx_servable, publish
from facesift.inference.bundle import load_bundle
from facesift.inference.triton_server import triton as grpc
from tests.support.commands import wait_for
from tests.support.contract import face_crops
from tests.support.triton import LocalTriton

PAUSE_S = 2.5  # Triton's Python backend, as NVIDIA builds it, gives up after one second


def backends_of(server):
    return [child for child in server.process.children() if "stub" in child.name()]


def test_after_a_pause_every_request_gets_its_own_answer(tmp_path, brightness):
    crops = face_crops(6)
    with LocalTriton(tmp_path, brightness) as server, closing(server.client()) as client:
        backends = backends_of(server)
        assert backends
        for process in backends:
            process.suspend()
            threading.Timer(PAUSE_S, process.resume).start()
        scores = []
        for crop in crops[:, None]:
            faces = grpc.InferInput("faces", crop.shape, "UINT8").set_data_from_numpy(crop)
            scores.append(client.infer("brightness", [faces]).as_numpy("score").item())
    assert scores == pytest.approx(crops.mean(axis=(1, 2, 3)) / 255, abs=1e-3)


def test_a_model_that_cannot_load_leaves_it_running_and_one_that_dies_stops_it(
    tmp_path, brightness
):
    with LocalTriton(tmp_path, brightness) as server:
        publish(onnx_servable(load_bundle(brightness), "broken"), tmp_path / "staged")
        (tmp_path / "staged/broken/1/model.onnx").write_text("not a model")
        (tmp_path / "staged/broken").rename(server.repository / "broken")
        wait_for(lambda: server.log.read_text().count("failed to load 'broken' version") >= 2)
        shutil.rmtree(server.repository / "broken")
        server.serve(brightness, "later")

        backends_of(server)[0].kill()
        assert server.process.wait(60) != 0
    assert "A model's process has died" in server.log.read_text()


def test_another_build_of_the_backend_is_refused(tmp_path):
    (tmp_path / "libtriton_python.so").write_bytes(bytes(2**20))
    with pytest.raises(FacesiftError, match="not the build"):
        without_heartbeat_check(tmp_path / "libtriton_python.so")
