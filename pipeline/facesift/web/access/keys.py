"""Named keys, each a file in the output's `keys/` that is named by the key's SHA-256.

A key is 256 random bits, so a slow hash would add nothing.
"""

import hashlib
import json
import re
import secrets
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from facesift.core.errors import FacesiftError
from facesift.results.schema import KEYS_FOLDER
from facesift.storage.store import Store
from facesift.web.access.roles import Role

TOKENS_NAME = "admin"  # who FACESIFT_TOKEN is, unless its holder signs in under a name
LONGEST_NAME = 60
_KEY = re.compile(r"fsk_[A-Za-z0-9_-]{43}")


@dataclass(frozen=True)
class Key:
    name: str
    role: str
    created_at: str
    revoked_at: str | None = None


def file_of(key: str) -> str | None:
    """None for what cannot be a key."""
    digest = _KEY.fullmatch(key) and hashlib.sha256(key.encode()).hexdigest()
    return f"{KEYS_FOLDER}/{digest}.json" if digest else None


def read_keys(store: Store) -> dict[str, Key]:
    """By file, the oldest first."""
    files = [f"{KEYS_FOLDER}/{name}" for name in store.names(KEYS_FOLDER) if name.endswith(".json")]
    keys = {file: Key(**json.loads(store.read(file))) for file in files}
    return dict(sorted(keys.items(), key=lambda pair: pair[1].created_at))


def in_force(store: Store, name: str) -> dict[str, Key]:
    wanted = name.strip().casefold()
    keys = read_keys(store).items()
    return {f: key for f, key in keys if key.name.casefold() == wanted and not key.revoked_at}


def add_key(store: Store, name: str, role: Role) -> str:
    """Returns the key, which is stored nowhere."""
    if not (name := name.strip()) or len(name) > LONGEST_NAME or not name.isprintable():
        raise FacesiftError(f"A key's name is 1 to {LONGEST_NAME} printable characters.")
    if name.casefold() == TOKENS_NAME:
        raise FacesiftError(f"The name {name} is that of FACESIFT_TOKEN; choose another.")
    if in_force(store, name):
        raise FacesiftError(f"There is a key named {name}; revoke it, or choose another name.")
    key = f"fsk_{secrets.token_urlsafe(32)}"
    _write(store, file_of(key) or "", Key(name, role, _now()))
    return key


def revoke_key(store: Store, name: str) -> None:
    if not (keys := in_force(store, name)):
        raise FacesiftError(f"No key in force is named {name}; `facesift keys list` shows them.")
    for file, key in keys.items():
        _write(store, file, replace(key, revoked_at=_now()))


def _write(store: Store, file: str, key: Key) -> None:
    store.write(file, json.dumps(asdict(key)).encode())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
