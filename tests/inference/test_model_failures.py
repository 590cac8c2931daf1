"""ONNX Runtime's errors all look alike, whoever is at fault."""

import pytest

from facesift.core.errors import FacesiftError, ModelError
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES
from facesift.inference.runtime import Network, onnxruntime
from facesift.inference.scorer import blank
from tests.support.bundles import write_bundle


@pytest.fixture
def gpu(monkeypatch):
    """The CPU, with room for so many faces."""

    class Gpu(Network):
        room = 1000

        def __init__(self, graph, input_name, cuda):
            super().__init__(graph, input_name)

        def run(self, batch, outputs):
            if len(batch) > self.room:
                raise Exception("Failed to allocate memory for requested buffer")
            return super().run(batch, outputs)

    monkeypatch.setattr("facesift.inference.runtime.Network", Gpu)
    return Gpu


def test_a_gpu_too_small_for_a_full_batch_is_refused_before_any_video(gpu, brightness):
    gpu.room = 4
    with pytest.raises(FacesiftError, match="This machine cannot run"):
        InProcessScorer(load_bundle(brightness), cuda=True)


def test_a_gpu_that_runs_out_of_memory_later_is_the_machines_failure(gpu, brightness):
    scorer = InProcessScorer(load_bundle(brightness), cuda=True)
    gpu.room = 0
    with pytest.raises(FacesiftError, match="No video was blamed") as raised:
        scorer.score(blank(FACES, 2))
    assert not isinstance(raised.value, ModelError)


def test_an_error_that_only_some_faces_cause_is_the_models(tmp_path):
    # On a white face, it looks past the end of its table.
    then = "place = Cast <to = 7> (plain) score = GatherElements <axis = 1> (plain, place)"
    scorer = InProcessScorer(load_bundle(write_bundle(tmp_path, then=then)))
    with pytest.raises(ModelError):
        scorer.score(blank(FACES, 1) + 255)
    assert scorer.score(blank(FACES, 1)).tolist() == [0]


@pytest.fixture(params=["loading", "running"])
def full_gpu(request, monkeypatch):
    on_cpu = onnxruntime.InferenceSession

    def out_of_memory(*_):
        raise onnxruntime.capi.onnxruntime_pybind11_state.Fail("CUDA failure 2: out of memory")

    def session(graph, options, providers, **_):
        opened = on_cpu(graph, options, ["CPUExecutionProvider"])
        if providers != ["CPUExecutionProvider"]:
            if request.param == "loading":
                out_of_memory()
            opened.run, opened.get_providers = out_of_memory, lambda: ["CUDAExecutionProvider"]
        return opened

    monkeypatch.setattr("facesift.inference.runtime.check_cuda_build", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)


def test_a_gpu_with_no_room_for_a_model_is_not_the_models_fault(full_gpu, brightness):
    with pytest.raises(FacesiftError, match=r"out of memory.*lower --workers") as raised:
        InProcessScorer(load_bundle(brightness), cuda=True)
    assert "export" not in str(raised.value)
    with pytest.raises(FacesiftError, match="export it again"):
        InProcessScorer(load_bundle(brightness), cuda=True, weights={FACES: b"not a model"})
