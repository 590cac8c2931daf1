"""One kind of twin for each way in which faces are forged."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from facesift_train.data.synthesis import masks, motion, traces
from facesift_train.data.synthesis.camera import reupload
from facesift_train.data.synthesis.canvas import Canvas, Pixels, Rng, mix
from facesift_train.data.synthesis.reconstructions import Reconstruction


class Forgery(NamedTuple):
    """`source` is what replaces `real` wherever `mask` is 1."""

    real: Canvas
    source: Pixels
    mask: Pixels

    @property
    def fake(self) -> Canvas:
        return self.real.painted(mix(self.real.pixels, self.source, self.mask))


class Material(Protocol):
    """Each call draws a new face. One drawn `like` another is in a similar pose."""

    def footage(self, rng: Rng, like: Canvas | None = None) -> Canvas: ...

    def reconstruction(self, rng: Rng, like: Canvas | None = None) -> Reconstruction: ...


def blend_with_itself(real: Canvas, rng: Rng) -> Forgery:
    altered, roll = traces.recolour(real.pixels, rng.uniform(0, 1.3), rng), rng.random()
    if roll < 0.55:
        altered = traces.resample(altered, rng)
    elif roll < 0.8:
        altered = traces.restore(altered, rng)
    inside, outside = real.painted(altered), real
    if rng.random() < 0.35:  # so that only the mismatch tells
        inside, outside = outside, inside
    mask = masks.feather(masks.face_mask(real, rng), rng) * min(1, rng.uniform(0.4, 1.8))
    return Forgery(outside, traces.displace(inside, rng), mask)


def _self_blend(material: Material, rng: Rng) -> Forgery:
    return blend_with_itself(material.footage(rng), rng)


def _restored_swap(material: Material, rng: Rng) -> Forgery:
    """Tools that learnt from fine photographs paste a face that is cleaner than the footage."""
    if rng.random() < 0.4:
        good, clean = _redrawn(material, rng)
    else:
        good = material.footage(rng)
        clean = good.painted(traces.restore(good.pixels, rng)) if rng.random() < 0.6 else good
    source = traces.recolour(traces.displace(clean, rng), max(0, rng.uniform(-0.4, 0.9)), rng)
    return Forgery(reupload(good, rng), source, masks.feather(masks.face_mask(good, rng), rng))


def _faint_blend(material: Material, rng: Rng) -> Forgery:
    real = material.footage(rng)
    inside, outside = real.painted(traces.resample(traces.recolour(real.pixels, 1, rng), rng)), real
    if rng.random() < 0.5:
        inside, outside = outside, inside
    moved = np.roll(inside.pixels, rng.integers(-3, 4, 2), axis=(0, 1))
    return Forgery(outside, moved, masks.disk_mask(real, rng) * min(1, rng.uniform(0.3, 1.5)))


def _swap(material: Material, rng: Rng) -> Forgery:
    """Another person's face, photographed or generated."""
    real = material.footage(rng)
    generated = rng.random() < 0.6
    donor = material.reconstruction(rng, real).drawn if generated else material.footage(rng, real)
    region = masks.face_mask(real, rng)
    source = traces.match_colour(traces.align(donor, real), real.pixels, region, rng)
    if rng.random() < 0.5:
        source = _finish(source, rng)
    else:
        source = traces.match_sharpness(source, real.pixels, rng)
    return Forgery(real, source, masks.feather(region, rng))


def _generated_swap(material: Material, rng: Rng) -> Forgery:
    """A learned swap keeps the pose and the light, so the face's own reconstruction stands in."""
    real, drawn = _redrawn(material, rng)
    source = traces.displace(drawn, rng) if rng.random() < 0.5 else drawn.pixels
    source = traces.recolour(_finish(source, rng), max(0, rng.uniform(-0.5, 0.8)), rng)
    return Forgery(real, source, masks.feather(masks.face_mask(real, rng), rng))


def _reenactment(material: Material, rng: Rng) -> Forgery:
    """The same person, rendered again with another expression."""
    real, drawn = _redrawn(material, rng) if rng.random() < 0.4 else _rendered(material, rng)
    moved = motion.speak(drawn, rng)
    source = traces.displace(moved, rng) if rng.random() < 0.5 else moved.pixels
    return Forgery(real, source, masks.feather(masks.face_mask(real, rng), rng))


def _lip_sync(material: Material, rng: Rng) -> Forgery:
    real, drawn = _redrawn(material, rng) if rng.random() < 0.7 else _rendered(material, rng)
    source = motion.speak(drawn, rng).pixels if rng.random() < 0.5 else drawn.pixels
    source = traces.recolour(_finish(source, rng), max(0, rng.uniform(-0.5, 0.4)), rng)
    return Forgery(real, source, masks.feather(masks.mouth_mask(real, rng), rng))


def _animation(material: Material, rng: Rng) -> Forgery:
    """The whole picture is generated, so there is no seam."""
    made = material.reconstruction(rng)
    real = made.real.resized(made.drawn.side)
    source = traces.match_sharpness(_exaggerated(made, rng).pixels, real.pixels, rng)
    whole = rng.random() < 0.6
    mask = np.ones(source.shape[:2], np.float32) if whole else masks.patchy_mask(real, rng)
    return Forgery(real, source, mask)


def _redrawn(material: Material, rng: Rng) -> tuple[Canvas, Canvas]:
    made = material.reconstruction(rng)
    real, drawn = made.real, _exaggerated(made, rng).resized(made.real.side)
    if rng.random() < 0.25:
        drawn = drawn.painted(traces.match_sharpness(drawn.pixels, real.pixels, rng))
    return real, drawn


def _exaggerated(made: Reconstruction, rng: Rng) -> Canvas:
    """A generator that must also move the face errs more than one that only copies it."""
    error = made.drawn.pixels - made.real.resized(made.drawn.side).pixels
    return made.drawn.painted(made.drawn.pixels + error * max(0, rng.uniform(-0.8, 0.8)))


def _rendered(material: Material, rng: Rng) -> tuple[Canvas, Canvas]:
    """With a texture coarser than the camera's."""
    real = material.footage(rng)
    return real, real.painted(traces.resample(real.pixels, rng))


def _finish(source: Pixels, rng: Rng) -> Pixels:
    roll = rng.random()
    if roll < 0.2:
        return traces.resample(source, rng)
    return traces.restore(source, rng) if roll < 0.38 else source


class Kind(NamedTuple):
    make: Callable[[Material, Rng], Forgery]
    share: float


KINDS = {
    "self-blend": Kind(_self_blend, 0.2),
    "faint blend": Kind(_faint_blend, 0.15),
    "swap": Kind(_swap, 0.07),
    "generated swap": Kind(_generated_swap, 0.11),
    "restored swap": Kind(_restored_swap, 0.1),
    "re-enactment": Kind(_reenactment, 0.08),
    "lip-sync": Kind(_lip_sync, 0.13),
    "animation": Kind(_animation, 0.16),
}
