"""`facesift repository`, `triton`, `fp16` and `tensorrt`: the commands that host a model."""

import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facesift.cli.terminal import say
from facesift.core.errors import FacesiftError
from facesift.inference.bundle import load_bundle

DEFAULT_TOLERANCE = 0.05

ModelArgument = Annotated[str, typer.Argument(help="A built-in name, or a bundle's folder.")]
Repository = Annotated[
    str, typer.Option("--output", "-o", metavar="DIR", help="The Triton model repository.")
]
Name = Annotated[str | None, typer.Option(help="Serve it under this name.")]
Sample = Annotated[
    list[str],
    typer.Option(metavar="VIDEOS", help="A video or folder, on whose faces scores are compared."),
]
Tolerance = Annotated[float, typer.Option(min=0, help="The most that a face's score may move.")]


if TYPE_CHECKING:
    from facesift.hosting.repository import Published


def repository(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Built-in names, or bundles' folders.")
    ],
    output: Repository,
    name: Name = None,
) -> None:
    """Write a model repository for Triton. New weights add a version, and the earlier ones stay."""
    from facesift.hosting.repository import onnx_servable, publish

    bundles = [load_bundle(model) for model in models]
    hashes: dict[str, str] = {}
    for bundle in bundles:
        served = name or bundle.card.name
        if hashes.setdefault(served, bundle.card.sha256) != bundle.card.sha256:
            raise FacesiftError(f"Two models would be served as {served!r}; add one at a time.")
    for model in [onnx_servable(bundle, name) for bundle in bundles]:
        done = publish(model, output)
        state = "added" if done.is_new else "already there"
        say(f"{done.name}:{done.version} {state} (weights {model.card.sha256[:12]})")
        say_memory_needed(done)


def say_memory_needed(done: "Published") -> None:
    """A new card changes the config, and Triton then loads every version beside the running one."""
    if done.is_new and done.earlier_versions:
        say(
            f"A running Triton needs room for {2 * done.earlier_versions + 1} copies of "
            f"{done.name} while it reloads; delete the versions that no job uses."
        )


def triton(
    repository: Annotated[Path, typer.Argument(help="What `facesift repository` wrote.")],
    options: Annotated[
        list[str] | None, typer.Argument(metavar="[-- OPTION...]", help="For tritonserver.")
    ] = None,
    port: Annotated[
        int, typer.Option(min=2, max=65534, help="For gRPC. HTTP is one below, metrics one above.")
    ] = 8001,
) -> None:
    """Run NVIDIA's Triton on this machine's CPU and loopback, installing it the first time."""
    from facesift.hosting.local_triton.server import become_server, install

    if not any(repository.glob("*/config.pbtxt")):
        raise FacesiftError(f"No models in {repository}; write some with `facesift repository`.")
    for each in (port - 1, port, port + 1):
        try:
            socket.create_server(("127.0.0.1", each)).close()
        except OSError as error:
            raise FacesiftError(f"Port {each} is not free; choose another --port.") from error
    home = install(say)
    say(f"Starting Triton. To use it: facesift screen ... --triton 127.0.0.1:{port}")
    become_server(home, repository, port, options or [])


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
