"""Switching off the heartbeat check of Triton's Python backend, which mixes up answers.

Each model runs in a process of its own. If that misses its heartbeat for one second, as it does on
a machine that swaps or sleeps, the server gives the request up but goes on using the process. The
late answer then goes to the next request, and soon afterwards the server crashes. No option sets
that second, so we change three constants in our copy of the library, and leave it to watchdog.py
to notice a process that has really died.
"""

import hashlib
from pathlib import Path

from facesift.core.errors import FacesiftError

_BUILD = "08a47eb9cb120475442abebf283a910cf06053bc1322711aeb34f4d42f038cba"
_LONGEST_US = (2**31 - 1).to_bytes(4, "little")
# By their offsets, all in StubLauncher::ReceiveMessageFromStub.
_CHANGES = {
    0x7E8AA: b"\x01",  # the `false` of `stub_health = false`
    0x7E7FC: _LONGEST_US,  # the wait for that flag's mutex, to write it
    0x7EA0F: _LONGEST_US,  # and to read it
}


def without_heartbeat_check(library: Path) -> bytes:
    content = bytearray(library.read_bytes())
    if hashlib.sha256(content).hexdigest() != _BUILD:
        raise FacesiftError(
            f"{library} is not the build that facesift knows; delete the triton-* folder that "
            "holds it, and run this again."
        )
    for offset, constant in _CHANGES.items():
        content[offset : offset + len(constant)] = constant
    return bytes(content)
