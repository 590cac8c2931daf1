"""`facesift triton`"""

import socket
from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.terminal import say
from facesift.core.errors import FacesiftError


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
