"""The card of a bundle whose appearance part and motion part were trained apart."""

from dataclasses import replace
from typing import Any

from facesift.core.errors import FacesiftError
from facesift.evaluation.trained_videos import digests_in, for_card
from facesift.inference.bundle import Card
from facesift.inference.inputs import FACES, MOTION, Input


def check_pair(taken: Input, crop: dict[str, Any], partner: Card) -> None:
    if partner.takes == [taken]:
        raise FacesiftError(f"{partner.name} has no motion part; give --with sifter, or no --with.")
    if crop != partner.crop:
        raise FacesiftError(
            f"This run and {partner.name} were trained on different kinds of crop; "
            "give another --with."
        )


def paired_card(own: Card, taken: Input, partner: Card) -> Card:
    """`own` describes the new graph alone, which is the one that takes `taken`."""
    new, old = ("appearance", "motion") if taken == FACES else ("motion", "appearance")
    ours, theirs = own.training or {}, partner.training or {}
    # `rerank` would take the embeddings of a learned partner's bases for this model's.
    theirs = {name: value for name, value in theirs.items() if name != "learned"}
    # The appearance part's record is at the top, where bundles without motion have it.
    top, motion = (ours, theirs.get(MOTION.name)) if taken == FACES else (theirs, ours)
    return replace(
        own,
        description=f"{own.description}, with the {old} part of {partner.name}",
        trained_on=list(dict.fromkeys(own.trained_on + partner.trained_on)),
        terms=f"{own.terms}; {partner.name}: {partner.terms}",
        limits=partner.limits if own.limits in partner.limits else f"{own.limits} {partner.limits}",
        accuracy=own.accuracy
        and own.accuracy | {"summary": f"of its {new} part alone: {own.accuracy_summary}"},
        training=top | {MOTION.name: motion} | for_card(digests_in(own, partner)),
        real_scores=own.real_scores if taken == FACES else partner.real_scores,
    )
