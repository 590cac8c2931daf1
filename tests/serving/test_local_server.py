"""`facesift triton` on a machine that stalls."""

import threading
from contextlib import closing

import pytest

from facesift.errors import FacesiftError
from facesift.scoring.triton_server import triton as grpc
from facesift.serving.heartbeat import without_heartbeat_check
from tests.support.contract import face_crops
from tests.support.triton import LocalTriton

PAUSE_S = 2.5  # Triton's Python backend, as NVIDIA builds it, gives up after one second


def test_after_a_pause_every_request_gets_its_own_answer(tmp_path, brightness):
    crops = face_crops(6)
    with LocalTriton(tmp_path, brightness) as server, closing(server.client()) as client:
        backends = server.process.children(recursive=True)
        assert backends
        for process in backends:
            process.suspend()
            threading.Timer(PAUSE_S, process.resume).start()
        scores = []
        for crop in crops[:, None]:
            faces = grpc.InferInput("faces", crop.shape, "UINT8").set_data_from_numpy(crop)
            scores.append(client.infer("brightness", [faces]).as_numpy("score").item())
    assert scores == pytest.approx(crops.mean(axis=(1, 2, 3)) / 255, abs=1e-3)


def test_another_build_of_the_backend_is_refused(tmp_path):
    (tmp_path / "libtriton_python.so").write_bytes(bytes(2**20))
    with pytest.raises(FacesiftError, match="not the build"):
        without_heartbeat_check(tmp_path / "libtriton_python.so")
