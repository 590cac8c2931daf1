"""`facesift models`"""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from facesift.cli.terminal import Format, say
from facesift.inference.bundle import DEFAULT_MODEL, shipped_bundles


def models(
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
) -> None:
    """List the built-in models, with their measured accuracy and terms."""
    bundles = shipped_bundles()
    if form is Format.JSON:
        entries = [
            asdict(bundle.card)
            | {"path": str(bundle.path), "default": bundle.card.name == DEFAULT_MODEL}
            for bundle in bundles
        ]
        print(json.dumps(entries, indent=2))
        return
    for bundle in bundles:
        card = bundle.card
        say(f"{card.name}{' (default)' * (card.name == DEFAULT_MODEL)}: {card.description}")
        say(f"  Accuracy:   {card.accuracy_summary}")
        say(f"  Limits:     {card.limits}")
        for source in card.trained_on:
            say(f"  Trained on: {source}")
        say(f"  Terms:      {card.terms}")
        say(f"  Path:       {bundle.path}")
