"""One contender on one video, in a process of its own and on one thread. `speed` runs this.

It reads a job as JSON and writes CPU seconds by stage, peak memory, faces and the score.
Loading a model is not timed, since a worker does it once.
"""

import json
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np

from facesift.analysis.analyze import analyze
from facesift.core.settings import Sampling, Settings
from facesift.faces.crop import crop_face
from facesift.faces.extraction import FaceExtractor
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer, LocalModel
from facesift.inference.scorer import open_scorers

SURE = 0.9  # a baseline face counts from this confidence, as facesift's own do


class Clock:
    """CPU time by stage. A stage within another is taken out of the outer one."""

    def __init__(self):
        self.seconds = Counter()

    @contextmanager
    def timing(self, stage):
        started, before = time.process_time(), self.seconds.total()
        yield
        self.seconds[stage] += time.process_time() - started - (self.seconds.total() - before)


def facesift(job, clock):
    boxes = []

    class Extractor(FaceExtractor):
        def extract(self, video):
            for seen in super().extract(video):
                boxes.append(seen.boxes.tolist())
                yield seen

    extractor = Extractor(Settings(sampling=Sampling(job["sampling"])))
    scorers = {"model": open_scorers(LocalModel(load_bundle(job["model"])))}
    for scorer in scorers["model"].values():
        scorer.assess = clock.timing("model")(scorer.assess)
    with clock.timing("before"), open(job["path"], "rb") as file:
        result = analyze(file, extractor, scorers)["model"]
    return boxes, result.score


def baseline(job, clock):
    """decord and facenet-pytorch at its defaults, with facesift's crop. It scores every face."""
    import decord  # here, so that they add nothing to the others' memory
    import torch
    from facenet_pytorch import MTCNN

    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    mtcnn, scorer = MTCNN(keep_all=True), InProcessScorer(load_bundle(job["model"]))
    mtcnn.detect(np.zeros((64, 64, 3), np.uint8))
    boxes, scores = [], []
    with clock.timing("before"):
        images = decord.VideoReader(job["path"], num_threads=1).get_batch(job["indices"]).asnumpy()
    for image in images:  # on a CPU, a batch of frames is slower
        with clock.timing("before"):
            found = mtcnn.detect(image, landmarks=True)
            found = [] if found[0] is None else zip(*found, strict=True)
            smallest = Settings().min_face_in(*image.shape[1::-1])
            faces = [
                (box.astype(float), points.astype(np.float32))
                for box, confidence, points in found
                if confidence >= SURE and max(box[2:] - box[:2]) >= smallest
            ]
            crops = np.array([crop_face(image, points) for _, points in faces])
        boxes.append([box.tolist() for box, _ in faces])
        with clock.timing("model"):
            scores += [float(scorer.score(crops).max())] if faces else []
    return boxes, np.mean(scores) if scores else None


def floor(job, clock):
    """FFmpeg's decoder alone, from each keyframe on, skipping pictures that nothing refers to."""
    with av.open(job["path"]) as container:
        packets = [(p.pts, p.is_keyframe, p.is_discard) for p in container.demux(video=0) if p.size]
    shown = sorted((pts, place) for place, (pts, _, hidden) in enumerate(packets) if not hidden)
    wanted = {shown[index][1] for index in job["indices"]}
    needed, earliest = set(), None
    for place, (pts, is_keyframe, _) in reversed(list(enumerate(packets))):
        if place in wanted:
            earliest = pts if earliest is None else min(pts, earliest)
        if earliest is not None:
            needed.add(place)
            earliest = None if is_keyframe and pts <= earliest else earliest
    with av.open(job["path"]) as container:
        codec = container.streams.video[0].codec_context
        codec.thread_count = 1
        for place, packet in enumerate(p for p in container.demux(video=0) if p.size):
            if place in needed:
                codec.skip_frame = "DEFAULT" if place in wanted else "NONREF"
                with clock.timing("before"):
                    codec.decode(packet)
    return [], None


def peak_mb():
    """Not `ru_maxrss`, which a process inherits from its parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    job, clock = json.load(sys.stdin), Clock()
    run = {each.__name__: each for each in (facesift, baseline, floor)}[job["contender"]]
    boxes, score = run(job, clock)
    result = {"seconds": clock.seconds, "peak_mb": peak_mb(), "boxes": boxes, "score": score}
    json.dump(result, sys.stdout)
