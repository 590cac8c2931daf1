"""What a learned model's card says of where it came from."""

from collections.abc import Iterable
from dataclasses import asdict, replace

from facesift.evaluation.learning.fitting import FOLDS
from facesift.evaluation.learning.measuring import Counts, Measurement
from facesift.evaluation.statistics import FEWEST_FOR_AN_INTERVAL
from facesift.evaluation.trained_videos import digests_in, for_card
from facesift.inference.bundle import Card

_FIELD = "learned"
_LIMITS = (
    "Its head is fitted to one archive's labels, and may do worse than its base on other videos. "
    "Its heat maps were not learned. Of its base: "
)


def learned_card(
    base: Card,
    *,
    name: str,
    counts: Counts,
    not_at_random: int,
    measured: Measurement,
    digests: Iterable[str],
) -> Card:
    labels = f"{counts.reals:,} real and {counts.fakes:,} fake labelled videos"
    before, after, gain = measured.before, measured.after, measured.gain
    how_sure = "shown" if measured.is_shown else "likely, but not shown"
    learned = {
        "base": base.name,
        "bases": [base.sha256, *bases_of(base)],
        "reals": counts.reals,
        "fakes": counts.fakes,
        "groups": counts.groups,
        "not_at_random": not_at_random,
        "share_kept": round(measured.share_kept, 3),
    }
    accuracy = {
        "summary": f"video AUC {after.value:.2f} by cross-validation on its own {labels}, "
        f"where {base.name} has {before.value:.2f}; the gain is {how_sure}. It holds only for "
        "videos like those.",
        "method": f"{FOLDS} folds of whole groups, scored from stored embeddings",
        "auc": after.value,
        "interval_95": after.interval_95,
        "gain": asdict(gain),
    }
    if min(counts.reals, counts.fakes) < FEWEST_FOR_AN_INTERVAL:
        accuracy = {"summary": f"not measured: {labels} are too few. The gain is {how_sure}."}
    return replace(
        base,
        name=name,
        description=f"{base.name} ({base.sha256[:12]}) with a head learned from {labels}",
        trained_on=[*base.trained_on, f"{labels}, given to `facesift learn`"],
        limits=_LIMITS + (base.limits.removeprefix(_LIMITS) or "none are stated."),
        accuracy=accuracy,
        training=_training(base) | {_FIELD: learned} | for_card([*digests_in(base), *digests]),
        real_scores=None,
        real_video_scores=None,
    )


def bases_of(card: Card) -> list[str]:
    """The hashes of the models that it was learned from, all of which give its embeddings."""
    match _training(card).get(_FIELD):
        case {"bases": [*hashes]}:
            return [str(each) for each in hashes]
    return []


def _training(card: Card) -> dict[str, object]:
    return card.training if isinstance(card.training, dict) else {}
