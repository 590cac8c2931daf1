"""The card of every model that has scored into a results folder, kept beside its rows."""

from facesift.bundle import Card, parse_card
from facesift.results.schema import CARDS_FOLDER
from facesift.storage.store import Store


def save_card(store: Store, card: Card) -> None:
    store.write(_name(card.sha256), card.as_json().encode())


def read_card(store: Store, model_hash: str) -> Card | None:
    """None for results of format version 1, which kept no cards."""
    try:
        return parse_card(store.read(_name(model_hash)), store.location(_name(model_hash)))
    except FileNotFoundError:
        return None


def _name(model_hash: str) -> str:
    return f"{CARDS_FOLDER}/{model_hash}.json"
