"""What every scorer must do, whatever runs the model."""

import uuid
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from facesift.faces.crop import crop_face
from facesift.faces.finder import FaceFinder
from facesift.hosting import model_config
from facesift.hosting.repository import onnx_servable
from facesift.inference.choice import choose_models
from facesift.inference.in_process import InProcessScorer
from tests.support.portraits import portrait

MODEL_REPO = Path(__file__).parents[2] / "model_repo"
IN_EIGHT_BITS = 0.08  # how far a CPU that scores so may be from FP32
AGREEMENT = 1e-4


@cache
def face_crops(count):
    """All different."""
    images = portrait("astronaut"), portrait("hopper")
    two = [crop_face(image, FaceFinder().find(image, 32)[0].points) for image in images]
    return np.stack([(two[n % 2] * 0.96 ** (n // 2)).astype(np.uint8) for n in range(count)])


def check_contract(scorer, crops):
    """Returns the scores, and the first face's heat map."""
    scores = scorer.score(crops)
    assert (scores.shape, scores.dtype) == ((len(crops),), np.float32)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert len(set(scores.tolist())) > 1
    # A face's score depends neither on its place nor on its company.
    with closing(scorer.stream()) as stream:
        for frame in (crops[:0], crops[-1:], crops[:0], crops[-2::-1]):
            stream.add(frame, [0] * len(frame))
        np.testing.assert_allclose(stream.finish(), scores[::-1], rtol=0, atol=AGREEMENT)
        embeddings = scorer.assess(crops).embeddings
        if embeddings is not None:
            np.testing.assert_allclose(stream.mean_embeddings()[0], embeddings.mean(0), atol=1e-3)
    with closing(scorer.stream()) as stream:
        assert stream.finish().shape == (0,)
    heatmaps = scorer.heatmaps(crops[:1])
    assert heatmaps is None or (heatmaps.ndim, len(heatmaps)) == (3, 1)
    return scores, heatmaps


def check_in_process_and_on_triton(folder, triton, faces=3):
    name, _ = triton.serve(folder, f"contract-{uuid.uuid4().hex[:8]}")
    try:
        (local,) = choose_models([folder], allow_other_crop=True)
        (served,) = choose_models([name], triton=triton.address, allow_other_crop=True)
        assert served.card.sha256 == local.card.sha256
        scorers = InProcessScorer(local.bundle), served.open(), local.open()
        here, there, quick = (check_contract(each, face_crops(faces)) for each in scorers)
    finally:
        triton.remove(name)
    np.testing.assert_allclose(there[0], here[0], rtol=0, atol=AGREEMENT)
    np.testing.assert_allclose(quick[0], here[0], rtol=0, atol=IN_EIGHT_BITS)
    assert (here[1] is None) == (there[1] is None)
    if here[1] is not None:
        np.testing.assert_allclose(there[1], here[1], rtol=0, atol=AGREEMENT)


def check_published_config(name, bundle):
    """model_repo/ has what `facesift repository` writes, but for the cards of the weights."""
    for taken, graph in onnx_servable(bundle, name).graphs.items():
        served = taken.served_as(name)
        config = model_config.new_config(served, "onnxruntime", graph.outputs, taken)
        assert (MODEL_REPO / served / "config.pbtxt").read_text() == model_config.as_text(config)
