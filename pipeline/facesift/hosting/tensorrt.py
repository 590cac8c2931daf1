"""Building a TensorRT plan on the GPU that will serve it, through NVIDIA's Polygraphy."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from facesift.core.errors import FacesiftError, one_line
from facesift.core.records import Batch, Crops, Floats
from facesift.hosting.conversion import check_agreement, halve
from facesift.hosting.model_config import MAX_BATCH
from facesift.hosting.repository import Servable, onnx_servable
from facesift.inference.bundle import SCORE, Bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES, Input
from facesift.inference.scorer import checked_scores

_USUAL_BATCH = MAX_BATCH // 2


def check_installed() -> None:
    if not (find_spec("tensorrt") and find_spec("polygraphy")):
        raise FacesiftError(
            "Building a plan needs facesift's `tensorrt` extra, an NVIDIA GPU, and the `tensorrt` "
            "package in the very version that your Triton image has; install them."
        )


def plan_servable(
    bundle: Bundle, name: str, crops: Crops, *, half: bool, tolerance: float
) -> tuple[Servable, float]:
    """Also returns the largest difference in score from the bundle's own, in FP32 on the CPU.

    The card has the hash of the graph, not of the plan: no two builds give the same bytes, and a
    new GPU must not make every video of an archive look unscreened.
    """
    source = onnx_servable(bundle, name)
    card, weights = halve(bundle, name) if half else (source.card, bundle.read_weights())
    graphs, gaps = {}, []
    for taken, graph in source.graphs.items():
        # The other graphs stay FP32, so any numbers will show whether they were built right.
        size = MAX_BATCH, *taken.shape
        inputs = crops if taken == FACES else np.random.default_rng(0).standard_normal(size, "f4")
        original = InProcessScorer(bundle, taken).score(inputs)
        try:
            plan = _build(weights[taken], taken)
            scores = [_score(plan, taken, inputs, batch, name) for batch in (1, MAX_BATCH)]
        except FacesiftError:
            raise
        except Exception as error:  # TensorRT, CUDA and Polygraphy each have their own
            raise FacesiftError(
                f"TensorRT could not build or run the plan ({one_line(error)[:300]}); check "
                "`nvidia-smi`, or serve the model as ONNX with `facesift repository`."
            ) from error
        gaps.append(check_agreement(np.stack(scores), original, tolerance, "The plan"))
        graphs[taken] = replace(graph, weights=plan)
    return Servable(card=card, backend="tensorrt", graphs=graphs), max(gaps)


def _build(graph: bytes, taken: Input) -> bytes:
    from polygraphy.backend import trt

    smallest, usual, largest = ((batch, *taken.shape) for batch in (1, _USUAL_BATCH, MAX_BATCH))
    profile = trt.Profile().add(taken.name, min=smallest, opt=usual, max=largest)
    network = trt.network_from_onnx_bytes(graph, strongly_typed=True)
    return bytes(
        trt.engine_bytes_from_network(network, config=trt.CreateConfig(profiles=[profile]))
    )


def _score(plan: bytes, taken: Input, inputs: Batch, batch: int, name: str) -> Floats:
    """Every batch is full, so that the profile's very ends are what is tried."""
    from polygraphy.backend import trt

    scores = []
    with trt.TrtRunner(trt.engine_from_bytes(plan)) as runner:
        for start in range(0, len(inputs), batch):
            given = {taken.name: inputs[np.arange(start, start + batch) % len(inputs)]}
            # The runner writes its next answer into the same buffer.
            scores.append(checked_scores(runner.infer(given)[SCORE].copy(), batch, name))
    return np.concatenate(scores)[: len(inputs)]
