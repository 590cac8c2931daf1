"""`facesift fp16`"""

from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.hosting_options import DEFAULT_TOLERANCE, ModelArgument, Sample, Tolerance
from facesift.cli.terminal import say
from facesift.inference.bundle import load_bundle


def fp16(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new bundle's folder.")],
    sample: Sample,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
) -> None:
    """Write a half-precision copy of a model, for GPUs."""
    from facesift.hosting.conversion import sample_faces, write_half_bundle

    bundle, crops = load_bundle(model), sample_faces(sample)
    gap = write_half_bundle(bundle, output, crops, tolerance)
    say(f"Wrote {output}. On {len(crops)} faces, scores moved by at most {gap:.2g} on this CPU.")
