import importlib.util
import inspect
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx.parser
import pytest
from polygraphy.backend import trt

from facesift.core.errors import FacesiftError
from facesift.hosting import model_config, tensorrt
from facesift.hosting.conversion import halve, write_half_bundle
from facesift.hosting.repository import publish
from facesift.inference.bundle import load_bundle, shipped_bundles
from facesift.inference.choice import choose_models
from facesift.inference.in_process import InProcessScorer
from facesift.inference.runtime import onnxruntime
from tests.support.commands import assert_one_line_error, run
from tests.support.contract import check_contract, check_in_process_and_on_triton, face_crops
from tests.support.half_precision import check_half_precision
from tests.support.tensorrt_rules import broken_rules

EXAMPLES = Path(__file__).parents[2] / "examples"
HAS_CUDA_BUILD = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
HAS_GPU = shutil.which("nvidia-smi") is not None


@pytest.mark.parametrize("name", ["sifter", "starter"])
def test_a_shipped_model_keeps_its_scores_in_fp16(name):
    bundle, crops = load_bundle(name), face_crops(2)
    check_half_precision(bundle, crops, InProcessScorer(bundle).score(crops))


@pytest.mark.parametrize("bundle", shipped_bundles(), ids=lambda bundle: bundle.card.name)
def test_every_shipped_graph_keeps_tensorrts_rules(bundle):
    for graph in (*bundle.read_weights().values(), *halve(bundle, "half")[1].values()):
        assert broken_rules(onnx.load_model_from_string(graph)) == []


def test_the_rules_refuse_uint8_anywhere_but_in_a_cast():
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        size (uint8[N, 3] faces) => (int64[2] size) { size = Shape (faces) }
    """)
    assert broken_rules(graph) == ["Shape of UINT8"]


def test_an_fp16_export_is_an_ordinary_bundle_with_its_own_identity(tmp_path, triton):
    finished = run("fp16", "starter", "--sample", EXAMPLES / "real.mp4", "-o", tmp_path / "half")
    assert "On 8 faces" in finished.stdout, finished.stderr
    card = load_bundle(tmp_path / "half").card
    assert card.name == "starter-fp16"
    assert card.sha256 != load_bundle("starter").card.sha256
    assert "before the conversion" in card.accuracy_summary
    check_in_process_and_on_triton(tmp_path / "half", triton)


def test_an_fp16_export_that_strays_is_not_written(tmp_path):
    with pytest.raises(FacesiftError, match="more than --tolerance"):
        write_half_bundle(load_bundle("starter"), tmp_path / "half", face_crops(2), 1e-7)
    assert not (tmp_path / "half").exists()


@pytest.fixture
def plan_that_adds(monkeypatch, brightness):
    """No GPU: the calls are held to Polygraphy's real signatures, and the CPU does the sums."""
    scorer, seen = InProcessScorer(load_bundle(brightness)), SimpleNamespace(batches=set())

    def stand_in(name, real, answer):
        def call(*given, **options):
            seen.__dict__[name] = inspect.signature(real).bind(*given, **options).arguments
            return answer

        monkeypatch.setattr(trt, name, call)

    def install(error):
        def infer(feed):
            seen.batches.add(len(feed["faces"]))
            return {"score": scorer.score(feed["faces"])[:, None] + error}

        stand_in("network_from_onnx_bytes", trt.NetworkFromOnnxBytes, "network")
        stand_in("CreateConfig", trt.CreateConfig.__base__, "config")  # which takes its keywords
        stand_in("engine_bytes_from_network", trt.EngineBytesFromNetwork, b"plan")
        stand_in("engine_from_bytes", trt.EngineFromBytes, "engine")
        stand_in("TrtRunner", trt.TrtRunner, nullcontext(SimpleNamespace(infer=infer)))
        return seen

    return install


def test_a_plan_covers_every_batch_size_and_gets_its_config(plan_that_adds, brightness, tmp_path):
    seen = plan_that_adds(0.01)
    bundle = load_bundle(brightness)
    plan, gap = tensorrt.plan_servable(bundle, "fast", face_crops(3), half=True, tolerance=0.02)
    assert gap == pytest.approx(0.01, abs=1e-6)
    publish(plan, tmp_path)
    config = model_config.read_config(tmp_path / "fast/config.pbtxt")
    assert (config.backend, (tmp_path / "fast/1/model.plan").read_bytes()) == ("tensorrt", b"plan")
    assert not config.HasField("optimization")  # ONNX Runtime's options
    shapes = seen.CreateConfig["profiles"][0]["faces"]
    assert {shapes.min[0], shapes.max[0]} == seen.batches == {1, config.max_batch_size}
    assert seen.network_from_onnx_bytes["strongly_typed"]


@pytest.mark.parametrize(("error", "message"), [(0.03, "--tolerance"), (np.nan, "finite")])
def test_a_plan_that_strays_is_refused(error, message, plan_that_adds, brightness):
    plan_that_adds(error)
    with pytest.raises(FacesiftError, match=message):
        tensorrt.plan_servable(
            load_bundle(brightness), "fast", face_crops(3), half=False, tolerance=0.02
        )


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_never_falls_back_to_the_cpu(tmp_path, monkeypatch, brightness):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    if not HAS_CUDA_BUILD:
        finished = run("screen", EXAMPLES, "--device", "cuda", "--output", tmp_path / "out")
        assert_one_line_error(finished, "onnxruntime-gpu", "make install-cuda")
        assert not (tmp_path / "out").exists()
    # A GPU build whose libraries do not load gives a CPU session, as this build does.
    providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    with pytest.raises(FacesiftError, match="cannot use the GPU"):
        InProcessScorer(load_bundle(brightness), cuda=True)


@pytest.mark.gpu
@pytest.mark.skipif(not (HAS_GPU and HAS_CUDA_BUILD), reason="needs a GPU and onnxruntime-gpu")
def test_cuda_gives_the_cpus_scores():
    on_cpu, on_gpu = (choose_models(["sifter"], cuda=cuda)[0].open() for cuda in (False, True))
    scores, _ = check_contract(on_gpu, face_crops(20))
    np.testing.assert_allclose(scores, on_cpu.score(face_crops(20)), atol=1e-3)


@pytest.mark.gpu
@pytest.mark.skipif(
    not (HAS_GPU and importlib.util.find_spec("tensorrt")), reason="needs a GPU and TensorRT"
)
def test_tensorrt_builds_a_plan_within_the_tolerance(tmp_path):
    finished = run("tensorrt", "sifter", "--sample", EXAMPLES, "--output", tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert (tmp_path / "sifter-tensorrt/1/model.plan").stat().st_size > 1_000_000
