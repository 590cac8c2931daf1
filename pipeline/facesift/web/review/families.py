"""Showing a family of edits once in the queue, without hiding a forgery or its original."""

import json
import time

from facesift.results.catalog import Row
from facesift.web.similar import Finder

# A page waits so long for faces to be compared. The edits that are left then stay in the list.
_LONGEST_WAIT_S = 6
# Only a few frames are compared, which can miss a short forgery that the scores show.
_FURTHEST_APART = 0.5


def folded_behind(finder: Finder, ranked: list[Row], listed: set[str]) -> dict[str, str]:
    """By id, each of the `listed` that is a plain re-edit of a higher video, and that one's id.

    `ranked` has them and those just above them, with or without labels. None goes behind a video
    that is labelled real, or before its face has been seen to be the same.
    """
    hashes, behind = finder.footage.of(ranked), dict[str, str]()
    give_up_at = time.monotonic() + _LONGEST_WAIT_S
    for place, row in enumerate(ranked):
        edits = hashes.edits_of(place) if row["result_id"] in listed else {}
        for at in sorted(at for at in edits if at < place):
            head = ranked[at]
            if head["result_id"] in behind or finder.labels.of(head).label not in (None, "fake"):
                continue
            if (head["value"] or 0) - (row["value"] or 0) > _FURTHEST_APART:
                continue
            try:
                pair = finder.pair(row, head, edits[at]).result(give_up_at - time.monotonic())
            except TimeoutError:
                return behind
            if json.loads(pair.data)["face"] == "same":
                behind[row["result_id"]] = head["result_id"]
                break
    return behind
