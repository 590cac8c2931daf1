"""The `provenance` column in plain words, and the operator's list of trusted signers."""

import json
import os
from enum import StrEnum
from typing import Any

from facesift.core.errors import FacesiftError

TRUST_LIST_VARIABLE = "FACESIFT_C2PA_TRUST_LIST"
_MOST_TRUST_LIST_BYTES = 4 * 2**20
_LONGEST_TEXT = 100


class State(StrEnum):
    """Of a file's Content Credentials."""

    TRUSTED = "trusted"
    UNLISTED = "unlisted"
    INVALID = "invalid"
    REMOTE = "remote"
    UNCHECKED = "unchecked"


_STATES = {
    State.TRUSTED: "from a trusted signer",
    State.UNLISTED: "from an unlisted signer, who could be anyone,",
    State.INVALID: "that are invalid ({})",
    State.REMOTE: "are kept elsewhere, and were not fetched",
    State.UNCHECKED: "are present, but were not checked ({})",
}
_DECLARATIONS = {
    "generated": "declare AI generation",
    "partly": "declare parts made by AI",
    "ingredient": "declare an ingredient made by AI",
    None: "say nothing of AI",
}
_LABELS = {1: "AI-generated", 2: "possibly AI-generated", 3: "suspected to be AI-generated"}


def describe(provenance: str | None) -> str | None:
    """One sentence, or None with no marker. It quotes the uploader, so show it only as text."""
    found = json.loads(provenance or "{}")
    clauses = [
        clause(found[kind])
        for kind, clause in (("c2pa", _describe_credentials), ("aigc", _describe_tag))
        if kind in found
    ]
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}." if sentence else None


def plain_text(value: object) -> str | None:
    """A file's own words, short and on one line."""
    if not isinstance(value, str):
        return None
    text = "".join(letter if letter.isprintable() else " " for letter in value[:_LONGEST_TEXT])
    return " ".join(text.split()) or None


def read_trust_list() -> str:
    """The certificates as PEM, or nothing if the operator has named no file."""
    if not (path := os.environ.get(TRUST_LIST_VARIABLE)):
        return ""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        with open(os.path.expanduser(path), "rb") as file:
            saved = file.read(_MOST_TRUST_LIST_BYTES + 1)
        # PEM is ASCII, so this undoes a byte order mark and UTF-16.
        pem = saved.decode("ascii", "ignore").replace("\0", "").encode()
        certificates = x509.load_pem_x509_certificates(pem)
        if len(saved) > _MOST_TRUST_LIST_BYTES or len(certificates) != pem.count(b"-----BEGIN"):
            raise ValueError
    except (OSError, ValueError, x509.InvalidVersion) as error:
        cause = error.strerror if isinstance(error, OSError) else "not whole PEM certificates alone"
        raise FacesiftError(
            f"{TRUST_LIST_VARIABLE} names {path}, which cannot be used ({cause}); name a copy of "
            "C2PA-TRUST-LIST.pem, or unset it."
        ) from error
    return b"".join(each.public_bytes(Encoding.PEM) for each in certificates).decode()


def _describe_credentials(found: dict[str, Any]) -> str:
    state = State(found["state"])
    clause = "Content Credentials " + _STATES[state].format(found.get("reason"))
    if state in (State.REMOTE, State.UNCHECKED):
        return clause
    clause += f" {_DECLARATIONS[found.get('ai')]}{_names(found, 'signer', 'generator')}"
    return clause + "; an ingredient's own credentials are invalid" * ("broken_ingredient" in found)


def _describe_tag(found: dict[str, Any]) -> str:
    label = _LABELS.get(found.get("label", 0))
    says = f"says that it is {label}" if label else "has no standard label"
    return f"an unsigned AIGC tag {says}{_names(found, 'producer')}"


def _names(found: dict[str, Any], *roles: str) -> str:
    """After the verdict and in quotes that they cannot close, so that no name passes for one."""
    named = [
        f"{role} {json.dumps(found[role], ensure_ascii=False)}" for role in roles if role in found
    ]
    return f" ({', '.join(named)})" if named else ""
