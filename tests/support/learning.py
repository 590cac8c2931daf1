"""An archive of made-up embeddings, in which fakes differ in a way that the model is blind to."""

import numpy as np
import onnx.parser
from onnx import numpy_helper
from scipy.special import expit

from facesift.analysis.scores import video_score
from facesift.core.records import Result, ScoredFace, Status, Video
from facesift.inference.bundle import load_bundle
from tests.support.bundles import _save
from tests.support.outputs import commit, write_labels

SEEN, UNSEEN = np.eye(3)[:2]  # the model's head, and what tells the fakes
TIMES_S = (1, 3, 5, 7)


def write_headed_bundle(folder, ending="score = Sigmoid (logits)", **card_fields):
    """Its embedding is the mean of each colour, and its log-odds are the red one."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        colours (uint8[N, 384, 384, 3] faces) => (float[N, 1] score, float[N, 3] embedding) {{
            pixels = Cast <to = 1> (faces)
            places = Constant <value_ints = [1, 2]> ()
            colours = ReduceMean <keepdims = 0> (pixels, places)
            white = Constant <value_float = 255.0> ()
            embedding = Div (colours, white)
            logits = Gemm (embedding, weights, bias)
            {ending}
        }}
    """)
    for name, values in (("weights", SEEN[:, None]), ("bias", [0])):
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    return _save(model, folder, card_fields)


def result_of(tracks, weights=SEEN, bias=0):
    """`tracks` has each one's embeddings, a face for each of the times."""
    scores = expit(tracks @ weights + bias)
    return Result(
        status=Status.SCORED,
        score=video_score(*np.indices(scores.shape).reshape(2, -1)[::-1], scores.ravel()),
        peak_score=scores.max(),
        peak_track=0,
        peak_start_s=0,
        peak_end_s=8,
        frames_sampled=len(TIMES_S),
        frames_scored=len(TIMES_S),
        duration_s=8,
        width=100,
        height=100,
        faces=[
            ScoredFace(time_s, track, [10, 10, 60, 60], scores[track, frame])
            for frame, time_s in enumerate(TIMES_S)
            for track in range(len(tracks))
        ],
        embeddings=dict(enumerate(tracks.mean(axis=1))),
    )


class Archive:
    """Odd videos are fake, in their last track alone."""

    def __init__(self, folder, model, count=60, *, people=1, tell=4, first=0):
        rng = np.random.default_rng(first)
        self.folder, self.dest, self.model = folder, folder / "out", model
        self.uris = [f"/archive/secret-{first + n:04}.mp4" for n in range(count)]
        self.is_fake = np.arange(count) % 2 == 1
        self.tracks = rng.normal(size=(count, people, 1, 3)).repeat(len(TIMES_S), axis=2)
        self.tracks += rng.normal(size=(count, people, len(TIMES_S), 1)) * SEEN / 2
        self.tracks[self.is_fake, -1] += tell * UNSEEN
        results = zip(self.uris, map(result_of, self.tracks), strict=True)
        commit(self.dest, load_bundle(model).card, [(Video(u, "1-1"), r) for u, r in results])

    def labels(self, is_fake=None, **columns):
        labels = np.array(self.is_fake if is_fake is None else is_fake, int)
        rows = zip(self.uris, labels, *columns.values(), strict=False)
        return write_labels(self.folder / "labels.csv", rows, ",".join(["path,label", *columns]))
