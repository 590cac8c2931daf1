"""The card of every model that has scored into a results folder, kept beside its rows."""

import json
import re
from dataclasses import asdict

from facesift.core.errors import DamagedFileError, one_line
from facesift.inference.bundle import Card, parse_card
from facesift.results.checksums import checksum
from facesift.results.schema import CARDS_FOLDER
from facesift.storage.store import Store

# Inside it, because the file's name is how people find it. Format 2 kept cards without one.
_CHECKSUM = "checksum"


def save_card(store: Store, card: Card) -> None:
    fields = asdict(card)
    text = json.dumps(fields | {_CHECKSUM: _checksum(fields)}, indent=2, ensure_ascii=False)
    store.write(_name(card.sha256), f"{text}\n".encode())


def card_names(store: Store) -> list[str]:
    return [name for name in store.names(CARDS_FOLDER) if re.fullmatch(r"[0-9a-f]{64}\.json", name)]


def read_card(store: Store, model_hash: str) -> Card | None:
    """None for results of format version 1, which kept no cards."""
    path = store.location(_name(model_hash))
    try:
        data = store.read(_name(model_hash))
        fields = json.loads(data)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise DamagedFileError(path, one_line(error)) from error
    if _CHECKSUM in fields and fields.pop(_CHECKSUM) != _checksum(fields):
        raise DamagedFileError(path, "it does not match its checksum")
    return parse_card(data, path)


def _checksum(fields: object) -> str:
    return checksum(json.dumps(fields).encode())


def _name(model_hash: str) -> str:
    return f"{CARDS_FOLDER}/{model_hash}.json"
