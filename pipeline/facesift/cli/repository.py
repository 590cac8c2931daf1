"""`facesift repository`"""

from typing import TYPE_CHECKING, Annotated

import typer

from facesift.cli.hosting_options import Name, Repository
from facesift.cli.terminal import say
from facesift.core.errors import FacesiftError
from facesift.inference.bundle import load_bundle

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
