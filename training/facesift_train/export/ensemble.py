"""`ensemble`: several bundles as one, whose score is the weighted mean of theirs."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from facesift.core.errors import FacesiftError
from facesift.evaluation.trained_videos import digests_in, for_card
from facesift.inference.bundle import (
    HEATMAP,
    SCORE,
    Bundle,
    Card,
    check_fit_to_screen,
    load_bundle,
)
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES
from facesift_train.export.bundles import (
    add_card,
    check_parity,
    check_size,
    copy_other_graphs,
    drafting,
    probe_crops,
)
from facesift_train.export.graph_builder import GraphBuilder

_HEATMAP_SIDE = 48


def make_ensemble(
    members: Sequence[Bundle], weights: Sequence[float], folder: Path, name: str
) -> Bundle:
    """With no `weights`, the members count equally. The first motion part among them is kept."""
    _check(members, folder)
    shares = _shares(weights or [1] * len(members), len(members))
    crops = probe_crops()
    scores = np.stack([InProcessScorer(member).score(crops) for member in members])
    card = _card(members, shares, name)
    with drafting(folder) as draft:
        onnx.save(_graph(members, shares, card.terms), draft / FACES.file)
        for member in members:
            copy_other_graphs(member, draft)
        actual = InProcessScorer(add_card(draft, card)).score(crops)
        check_parity(actual, np.array(shares, np.float32) @ scores, "the mean of its members")
    return load_bundle(folder)


def _check(members: Sequence[Bundle], folder: Path) -> None:
    if len({member.card.sha256 for member in members}) < max(2, len(members)):
        raise FacesiftError("An ensemble needs two or more different models; name each once.")
    if folder.resolve() in {member.path.resolve() for member in members}:
        raise FacesiftError(f"{folder} is a member, and would be lost; choose another --output.")
    for member in members:
        check_fit_to_screen(member.card, allow_other_crop=True)
    check_size(sum((member.path / FACES.file).stat().st_size for member in members))


def _shares(weights: Sequence[float], count: int) -> list[float]:
    if len(weights) != count or min(weights) <= 0 or not math.isfinite(sum(weights)):
        raise FacesiftError(f"Give one --weight above 0 for each of the {count} models, or none.")
    return [weight / sum(weights) for weight in weights]


def _graph(members: Sequence[Bundle], shares: list[float], terms: str) -> onnx.ModelProto:
    parts = [onnx.load_from_string(member.read_weights()[FACES]) for member in members]
    graph = GraphBuilder(parts)
    scores, heatmaps = {}, {}
    for member, part, share in zip(members, parts, shares, strict=True):
        outputs = graph.include(part, FACES.name, member.card.name)
        scores[outputs[SCORE]] = share
        if HEATMAP in outputs:
            heatmaps[_on_one_grid(graph, outputs[HEATMAP])] = share
    values = {SCORE: scores, HEATMAP: heatmaps}
    return graph.finish({name: _mean(graph, each) for name, each in values.items() if each}, terms)


def _on_one_grid(graph: GraphBuilder, heatmap: str) -> str:
    channel = graph.constant([1], np.int64)
    maps = graph.apply("Unsqueeze", heatmap, channel)
    sides = graph.constant([_HEATMAP_SIDE] * 2, np.int64)
    shape = graph.apply("Concat", graph.apply("Shape", maps, end=2), sides, axis=0)
    resized = graph.apply("Resize", maps, "", "", shape, mode="linear")
    return graph.apply("Squeeze", resized, channel)


def _mean(graph: GraphBuilder, shares: dict[str, float]) -> str:
    total = sum(shares.values())
    terms = [graph.apply("Mul", each, graph.constant(s / total)) for each, s in shares.items()]
    return graph.apply("Sum", *terms)


def _card(members: Sequence[Bundle], shares: list[float], name: str) -> Card:
    cards = [member.card for member in members]
    parts = list(zip(cards, shares, strict=True))
    return Card(
        name=name,
        sha256="",
        description="The mean of " + ", ".join(f"{c.name} ({share:.0%})" for c, share in parts),
        crop=cards[0].crop if all(c.crop == cards[0].crop for c in cards) else {"kind": "mixed"},
        trained_on=list(dict.fromkeys(source for card in cards for source in card.trained_on)),
        terms="Those of every member. " + " ".join(f"[{c.name}] {c.terms}" for c in cards),
        limits="It can be worse than its best member; measure it with `facesift-train evaluate`."
        + "".join(f" [{c.name}] {c.limits}" for c in cards if c.limits),
        training={
            "members": [{"name": c.name, "sha256": c.sha256, "share": share} for c, share in parts],
            **for_card(digests_in(*cards)),
        },
    )
