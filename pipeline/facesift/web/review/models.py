"""The weights behind a ranking: the server's own, built-in ones, or those learned here."""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.inference.bundle import (
    CARD_FILE,
    Bundle,
    Card,
    load_bundle,
    shipped_bundles,
)
from facesift.inference.choice import choose_models
from facesift.inference.in_process import LocalModel
from facesift.inference.scorer import Model
from facesift.jobs.options import as_list
from facesift.results.cards import save_card
from facesift.results.catalog import Row
from facesift.results.runs import is_bundle
from facesift.results.schema import LEARNED_FOLDER
from facesift.storage.inputs import INTERACTIVE_RETRY_S
from facesift.storage.store import LocalStore
from facesift.storage.uris import is_s3
from facesift.web.site import Site

_shipped: Callable[[], list[Bundle]] = cache(shipped_bundles)


class Models:
    def __init__(self, site: Site) -> None:
        self._site, self._lock = site, threading.RLock()
        self.card = site.catalog.thresholds.card
        self._bundles: dict[str, Bundle | None] = {}
        given = [os.fspath(name) for name in as_list(site.job_options.model)]
        self._own = [load_bundle(folder) for folder in given if is_bundle(folder)]
        self._served: dict[str, Model] = {}
        self._copies: list[tempfile.TemporaryDirectory[str]] = []

    def bundle(self, model_hash: str) -> Bundle | None:
        with self._lock:
            if not self._bundles.get(model_hash):
                self._bundles[model_hash] = self._given(model_hash) or self._learned(model_hash)
            return self._bundles[model_hash]

    def weights_of(self, row: Row) -> Model | None:
        """Only those that scored the row. Triton's come first, if the server uses it."""
        if served := self._on_triton(row):
            return served
        bundle = self.bundle(row["model_hash"])
        return LocalModel(bundle) if bundle else None

    def is_kept(self, card: Card) -> bool:
        return CARD_FILE in self._site.store.names(folder_of(card))

    def keep(self, bundle: Bundle) -> None:
        for name in bundle.card.files:
            data = (bundle.path / name).read_bytes()
            self._site.store.write(f"{folder_of(bundle.card)}/{name}", data)
        save_card(self._site.store, bundle.card)

    def close(self) -> None:
        for copy in self._copies:
            copy.cleanup()

    def _on_triton(self, row: Row) -> Model | None:
        triton, wanted = self._site.job_options.triton, row["model_hash"]
        names = [*as_list(self._site.job_options.model), row["model"]] if triton else []
        for name in names if wanted not in self._served else ():
            with suppress(FacesiftError):  # not with the job's patience: somebody is waiting
                (model,) = choose_models(
                    [name], triton=triton, retry_s=INTERACTIVE_RETRY_S, allow_other_crop=True
                )
                self._served[model.card.sha256] = model
        return self._served.get(wanted)

    def _given(self, model_hash: str) -> Bundle | None:
        return next((b for b in [*self._own, *_shipped()] if b.card.sha256 == model_hash), None)

    def _learned(self, model_hash: str) -> Bundle | None:
        store, card = self._site.store, self.card(model_hash)
        if card is None or not self.is_kept(card):
            return None
        folder = store.location(folder_of(card))
        if is_s3(folder):
            self._copies.append(copy := tempfile.TemporaryDirectory(prefix="facesift-"))
            for name in card.files:
                LocalStore(copy.name).write(name, store.read(f"{folder_of(card)}/{name}"))
            folder = copy.name
        return load_bundle(Path(folder))


def folder_of(card: Card) -> str:
    """Where in the output a bundle is kept, if it was learned here."""
    return f"{LEARNED_FOLDER}/{card.sha256[:12]}"
