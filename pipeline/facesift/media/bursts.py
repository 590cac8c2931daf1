"""Bursts: a moment of consecutive pictures, taken on the way to the next sampled frame."""

from collections.abc import Iterator

from facesift.core.records import Frame, Image
from facesift.media.decoder import Decoder, Picture
from facesift.media.display import Display

# Faster video is thinned to between 24 and 38 frames a second. Under 9, motion cannot be followed.
_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.026, 0.11
_LONGEST_S = 0.8


def frame_of(picture: Picture, decoder: Decoder, display: Display, index: int) -> Frame:
    """`picture` is the one that the decoder has just given."""
    image = display.render(picture)

    def burst() -> Iterator[Image]:
        for each in _paced(decoder, picture):
            yield image if each is picture else display.render(each)

    return Frame(decoder.time_of(picture), image, index, burst)


def _paced(decoder: Decoder, start: Picture) -> Iterator[Picture]:
    taken_s: list[float] = []
    for picture in decoder.run_from(start):
        time_s = decoder.time_of(picture)
        if taken_s and time_s - taken_s[-1] < _SHORTEST_STEP_S:
            continue
        if taken_s and (time_s - taken_s[-1] > _LONGEST_STEP_S or time_s - taken_s[0] > _LONGEST_S):
            return
        taken_s.append(time_s)
        yield picture
