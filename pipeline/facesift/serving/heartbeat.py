"""Switching off the heartbeat check of Triton's Python backend, which mixes up answers.

Each model runs in a process of its own. If that misses its heartbeat for one second, as it does on
a machine that swaps or sleeps, the server gives the request up but goes on using the process. The
late answer then goes to the next request, and soon afterwards the server crashes. No option sets
that second, so we change one byte in our copy of the library.
"""

import hashlib
from pathlib import Path

from facesift.errors import FacesiftError

_BUILD = "08a47eb9cb120475442abebf283a910cf06053bc1322711aeb34f4d42f038cba"
# The `false` of `stub_health = false` in StubLauncher::ReceiveMessageFromStub: movb $0x0,(%rax).
_CLEARED_HEARTBEAT = 0x7E8AA


def without_heartbeat_check(library: Path) -> bytes:
    content = bytearray(library.read_bytes())
    if hashlib.sha256(content).hexdigest() != _BUILD:
        raise FacesiftError(
            f"{library} is not the build that facesift knows; delete the triton-* folder that "
            "holds it, and run this again."
        )
    content[_CLEARED_HEARTBEAT] = True
    return bytes(content)
