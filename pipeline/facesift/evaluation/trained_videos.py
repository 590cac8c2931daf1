"""How a model's card tells the videos that it was trained on, without naming them."""

import hashlib
import unicodedata
from collections.abc import Iterable

from facesift.inference.bundle import Card

_FIELD = "videos"


def digests_of(path: str, version: str, sha256: str | None) -> set[str]:
    """Of the bytes, and of the name and size for where those were not hashed.

    They are short, to give little away.
    """
    name, size = unicodedata.normalize("NFC", path.rpartition("/")[2]), version.partition("-")[0]
    named = hashlib.sha256(f"{size}/{name}".encode()).hexdigest()
    return {digest[:8] for digest in (named, sha256) if digest}


def for_card(digests: Iterable[str]) -> dict[str, str]:
    """A field of `Card.training`."""
    return {_FIELD: " ".join(sorted(set(digests)))}


def digests_in(*cards: Card | None) -> set[str]:
    """A card that was written by hand may hold anything there."""
    fields = [card.training for card in cards if card and isinstance(card.training, dict)]
    return {digest for each in fields for digest in str(each.get(_FIELD, "")).split()}
