"""Verifying C2PA Content Credentials. It is a program, so that no manifest can take a worker down.

It is given a file's descriptor as its argument and the trust list as its input, and prints JSON.
"""

import json
import re
import signal
import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import c2pa

from facesift.provenance.wording import State, plain_text

_DEADLINE_S = 60
_MOST_LISTED = 4
# By default the library calls any address that a file or its certificate names.
_OFFLINE = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "core": {"allowed_network_hosts": [], "decode_identity_assertions": False},
}
_STATES = {"Trusted": State.TRUSTED, "Valid": State.UNLISTED}
_MISPLACED = "data hash exclusion does not match"
_BROKEN = re.compile(r"(?!timeStamp).*\.(?:mismatch|missing|invalid|malformed|revoked)")
# IPTC's digital source types.
_BY_AI = {"trainedAlgorithmicMedia", "trainedAlgorithmicData"}
_PARTLY_BY_AI = {"compositeWithTrainedAlgorithmicMedia", "compositeSynthetic"}


def verify(file: BinaryIO, trust_list: str) -> dict[str, Any] | None:
    """None if the file has no manifest of its own."""
    anchors = [{"trust_anchors": trust_list, "trust_kind": kind} for kind in ("manifest", "tsa")]
    trust = {"trust": {"anchors": anchors}} if trust_list else {}
    with c2pa.Context.from_dict(_OFFLINE | trust) as context:
        try:
            with c2pa.Reader(None, file, context=context) as reader:
                return _summary(json.loads(reader.json()))
        except c2pa.C2paError as error:
            if str(error).startswith(("ManifestNotFound", "NotSupported", "Remote")):
                return None
            return {"state": State.INVALID, "reason": "they or the file are damaged"}


def _summary(store: dict[str, Any]) -> dict[str, Any]:
    state = _STATES.get(store["validation_state"], State.INVALID)
    manifest = store["manifests"].get(store.get("active_manifest"), {})
    signature = manifest.get("signature_info", {})
    own = _source_types([each.get("assertions") for each in _versions(manifest, store)])
    every = _source_types(store["manifests"])
    declarations = {
        "generated": own & _BY_AI,
        "partly": own & _PARTLY_BY_AI,
        "ingredient": every & (_BY_AI | _PARTLY_BY_AI),
    }
    results = store.get("validation_results") or {}
    failures = sorted({each["code"] for each in _failures(results)})
    return {
        "state": state,
        "reason": _reason(_failures(results.get("activeManifest")))
        if state is State.INVALID
        else None,
        "broken_ingredient": _has_broken_ingredient(store),
        "ai": next((name for name, types in declarations.items() if types), None),
        "signer": plain_text(signature.get("issuer") or signature.get("common_name")),
        "generator": plain_text(_generator(manifest)),
        "source_types": [plain_text(each) for each in sorted(own)[:_MOST_LISTED]],
        "failures": [plain_text(each) for each in failures[:_MOST_LISTED]],
    }


def _versions(manifest: dict[str, Any], store: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """This manifest, and those of the file's earlier versions, as long as nothing was added."""
    unseen = dict(store["manifests"])
    while manifest:
        yield manifest
        match manifest.get("ingredients"):
            case [{"relationship": "parentOf", "active_manifest": parent}]:
                manifest = unseen.pop(parent, {})
            case _:
                return


def _failures(results: object) -> list[dict[str, Any]]:
    failed = chain.from_iterable(_values(results, "failure"))
    return [each for each in failed if each["code"] != "signingCredential.untrusted"]


def _has_broken_ingredient(store: dict[str, Any]) -> bool:
    """The library reports only what the signer who took the ingredient in did not note then."""
    statuses = _failures((store.get("validation_results") or {}).get("ingredientDeltas"))
    for manifest in store["manifests"].values():
        for ingredient in manifest.get("ingredients") or ():
            statuses += ingredient.get("validation_status") or ()
            statuses += _failures(ingredient.get("validation_results"))
    return any(_BROKEN.fullmatch(each["code"]) for each in statuses)


def _reason(failures: list[dict[str, Any]]) -> str:
    mismatches = [each for each in failures if each["code"].endswith(".mismatch")]
    # The library gives both one code, and lists both if both are so.
    if any(not each.get("explanation", "").startswith(_MISPLACED) for each in mismatches):
        return "the file was changed after signing"
    if mismatches:
        return "they leave the wrong part of the file unsigned"
    if any(each["code"] == "signingCredential.expired" for each in failures):
        return "the certificate has expired"
    return "they break the standard's rules"


def _generator(manifest: dict[str, Any]) -> object:
    for program in manifest.get("claim_generator_info") or ():
        return f"{program.get('name') or ''} {program.get('version') or ''}"
    return manifest.get("claim_generator")


def _source_types(tree: object) -> set[str]:
    """Actions, their templates, ingredients and IPTC metadata can each have one."""
    named = _values(tree, "digitalsourcetype")
    return {each.rpartition("/")[2] for each in named if isinstance(each, str)}


def _values(tree: object, name: str) -> Iterator[Any]:
    """At any depth, whatever the key's case and namespace."""
    if isinstance(tree, dict):
        for key, value in tree.items():
            if key.lower().replace("_", "").endswith(name):
                yield value
            yield from _values(value, name)
    elif isinstance(tree, list):
        for value in tree:
            yield from _values(value, name)


if __name__ == "__main__":
    signal.alarm(_DEADLINE_S)  # its own, so that it also ends if the worker is killed
    with open(int(sys.argv[1]), "rb") as given:
        print(json.dumps(verify(given, sys.stdin.read())))
