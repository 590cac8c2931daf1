"""`facesift tensorrt`"""

from typing import Annotated

import typer

from facesift.cli.hosting_options import (
    DEFAULT_TOLERANCE,
    ModelArgument,
    Name,
    Repository,
    Sample,
    Tolerance,
)
from facesift.cli.repository import say_memory_needed
from facesift.cli.terminal import say
from facesift.inference.bundle import load_bundle


def tensorrt(
    model: ModelArgument,
    output: Repository,
    sample: Sample,
    name: Name = None,
    fp32: Annotated[bool, typer.Option("--fp32", help="Do not convert it to FP16.")] = False,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
) -> None:
    """Build a TensorRT plan on this machine's GPU, check it, and add it to a repository."""
    from facesift.hosting.conversion import sample_faces
    from facesift.hosting.repository import publish
    from facesift.hosting.tensorrt import check_installed, plan_servable

    check_installed()
    bundle, crops = load_bundle(model), sample_faces(sample)
    name = name or f"{bundle.card.name}-tensorrt"
    plan, gap = plan_servable(bundle, name, crops, half=not fp32, tolerance=tolerance)
    done = publish(plan, output)
    say(f"{done.name}:{done.version} added. On {len(crops)} faces, scores moved {gap:.2g} at most.")
    say_memory_needed(done)
