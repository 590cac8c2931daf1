"""Random samples: how one is drawn, and which labels may support a claim about all the videos.

The review pages and the report only record where each label was given. They are judged here.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from facesift.evaluation.labels import Drawn, Labelled
from facesift.results.catalog import Catalog
from facesift.results.runs import Run


def scored_by_age(catalog: Catalog, run: Run) -> list[tuple[str, str]]:
    """What a sample is drawn from: each video's URI and content, the oldest first."""
    rows = catalog.query(
        """SELECT uri, content FROM videos WHERE model_hash = ? AND settings_id = ?
        AND score IS NOT NULL ORDER BY committed_at, uri""",
        *run.key,
    )
    return list(zip(*rows.to_pydict().values(), strict=True))


def random_order(videos: Iterable[tuple[str, object]], seed: int = 0) -> list[str]:
    """A larger sample extends a smaller.

    Copies share one lot, or what is often copied would be drawn more often. The oldest name casts
    it and the newest is shown, so a video that was moved and screened again keeps its turn.
    """
    lots: dict[object, bytes] = {}
    newest: dict[object, str] = {}
    for uri, content in videos:
        lots.setdefault(content, hashlib.sha256(f"{seed}/{uri}".encode()).digest())
        newest[content] = uri
    uris = [*newest.values()]
    return [uris[place] for place in np.argsort(np.fromiter(lots.values(), "S32"))]


def fairly_drawn(labels: Sequence[Labelled]) -> set[Labelled]:
    """Those that no score had a part in choosing or in giving.

    Of a sample, that is its unbroken start, up to the last label given there with the score hidden.
    An unjudged video neither ends it nor leaves it, since its score may be why it was removed.
    A row that names no sample is taken at the user's word.
    """
    fair = {label for label in labels if label.drawn not in (Drawn.RANK, Drawn.OTHER)}
    samples = defaultdict(list)
    for label in fair:
        if label.sample and label.drawn is not Drawn.UNSAID:
            samples[label.sample].append(label)
    for members in samples.values():
        given = {each.number for each in members if each.label is not None}
        reached = given | {each.number for each in members if each.drawn is Drawn.UNJUDGED}
        gap = next(number for number in count(1) if number not in reached)
        last = max((number for number in given if number < gap), default=0)
        fair -= {each for each in members if each.number > last}
    return fair
