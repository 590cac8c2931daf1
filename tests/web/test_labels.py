"""Saving a label while something else changes the output."""

import uuid
from types import SimpleNamespace

import pytest
from fastapi import HTTPException, Request

from facesift.results.catalog import Catalog
from facesift.results.footage import Footage
from facesift.results.labels import LabelLog
from facesift.storage.store import LocalStore
from facesift.web.review.sample import Samples
from facesift.web.review.state import Review
from facesift.web.review.video_routes import Said, save
from tests.support.outputs import facesift, write_scores


class SlowStore(LocalStore):
    """A whole `forget` runs while the first label is on its way."""

    to_forget = None

    def write(self, name, data):
        if uri := self.to_forget:
            self.to_forget = None
            facesift("forget", self.location(), uri)
        super().write(name, data)


class Labelling(Review):
    def __init__(self, store, catalog):
        self.site, self.catalog = SimpleNamespace(store=store), catalog
        self.labels, self._erasure_mark = LabelLog(store), None
        self.samples = Samples(
            catalog, SimpleNamespace(labels=self.labels, footage=Footage(store)), bool
        )
        self.media = SimpleNamespace(why_unseen=lambda _row: None)


@pytest.mark.parametrize("forgotten", ["/in/a.mp4", "/in/b.mp4"])
def test_a_label_on_its_way_is_lost_only_with_its_own_video(forgotten, tmp_path):
    store = SlowStore(write_scores(tmp_path, {"/in/a.mp4": 0.9, "/in/b.mp4": 0.1}))
    catalog = Catalog(store)
    (row,) = catalog.rows("uri = '/in/a.mp4'")
    store.to_forget = forgotten
    said = Said(id=uuid.uuid4().hex, action="label", label="fake")
    if forgotten == row["uri"]:
        with pytest.raises(HTTPException, match="forgotten"):
            save(
                row["result_id"], said, Request({"type": "http"}), Labelling(store, catalog), "Ana"
            )
    else:
        save(row["result_id"], said, Request({"type": "http"}), Labelling(store, catalog), "Ana")
    assert len(store.names("review_labels")) == (forgotten != row["uri"])
