"""The card of every model that has scored into a results folder, kept beside its rows."""

import json
import re
from dataclasses import asdict
from typing import TypeVar

from facesift.core.errors import DamagedFileError, FacesiftError, one_line
from facesift.inference.bundle import Card, parse_card
from facesift.results.checksums import checksum
from facesift.results.schema import CARDS_FOLDER
from facesift.storage.store import Store

# Inside it, because the file's name is how people find it. Format 2 kept cards without one.
_CHECKSUM = "checksum"

Name = TypeVar("Name", bound=str | None)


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


def save_served_name(store: Store, model_hash: str, name: str) -> None:
    """`name` is Triton's NAME:VERSION, which no row holds."""
    data = json.dumps({"model_hash": model_hash, "served_as": name}).encode()
    store.write(f"{CARDS_FOLDER}/{model_hash}{_ending(name)}", data)


def weights_named(model: Name, *stores: Store) -> Name | str:
    """The hash of the weights that Triton served as NAME:VERSION. Other names stay as they are."""
    if model is None or ":" not in model:
        return model
    names = (name for store in stores for name in store.names(CARDS_FOLDER))
    hashes = sorted({name[:64] for name in names if name[64:] == _ending(model)})
    if len(hashes) > 1:
        raise FacesiftError(
            f"Triton has served several sets of weights as {model!r}; give one's hash: "
            f"{', '.join(each[:12] for each in hashes)}."
        )
    return hashes[0] if hashes else model


def _ending(served_as: str) -> str:
    return f".{served_as.casefold().replace(':', '.')}.json"


def _checksum(fields: object) -> str:
    return checksum(json.dumps(fields).encode())


def _name(model_hash: str) -> str:
    return f"{CARDS_FOLDER}/{model_hash}.json"
