"""The commands that get models onto Triton."""

from collections.abc import Callable

from facesift.cli.serving import fp16, repository, tensorrt, triton

COMMANDS: list[Callable[..., None]] = [
    repository.repository,
    triton.triton,
    fp16.fp16,
    tensorrt.tensorrt,
]
