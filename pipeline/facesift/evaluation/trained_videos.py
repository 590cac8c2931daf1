"""How a model's card tells the videos that it was trained on, without naming them."""

import hashlib
import unicodedata
from collections.abc import Iterable

from facesift.inference.bundle import Card

_FIELD = "videos"


def digest_of(path: str, version: str) -> str:
    """Of the file's name and size, which a copy keeps. It is short, to give little away."""
    name, size = unicodedata.normalize("NFC", path.rpartition("/")[2]), version.partition("-")[0]
    return hashlib.sha256(f"{size}/{name}".encode()).hexdigest()[:8]


def for_card(digests: Iterable[str]) -> dict[str, str]:
    """A field of `Card.training`."""
    return {_FIELD: " ".join(sorted(set(digests)))}


def digests_in(*cards: Card | None) -> set[str]:
    """A card that was written by hand may hold anything there."""
    fields = [card.training for card in cards if card and isinstance(card.training, dict)]
    return {digest for each in fields for digest in str(each.get(_FIELD, "")).split()}
