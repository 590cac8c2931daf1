"""What a file says of its own origin: C2PA Content Credentials, and the AIGC tag."""

import json
import re
import shutil
import subprocess
import sys
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from facesift.core.retry import DELAYS
from facesift.media.source import Source
from facesift.provenance.aigc import find_tag
from facesift.provenance.metadata import metadata_stretches
from facesift.provenance.wording import State, plain_text

# A signature covers every byte, so checking one reads the whole file.
MOST_VERIFIED_BYTES = 2**30
# The JUMBF boxes that a manifest store starts and ends with.
_EMBEDDED = re.compile(rb"jumdc2(?:pa|cs)\x00\x11\x00\x10")
_REMOTE = re.compile(rb"""dcterms:provenance\s{0,8}(?:=\s{0,8}["']|>)(https?://[^"'<\s]*)""")
_VERIFIER = [sys.executable, "-P", "-m", "facesift.provenance.credentials"]


def read_provenance(file: BinaryIO, trust_list: str = "") -> str | None:
    """The `provenance` column, or None with no marker. It raises only if the storage fails."""
    is_embedded, remote, tag = False, None, None
    source = Source(file)
    for stretch in metadata_stretches(source):
        is_embedded = is_embedded or bool(_EMBEDDED.search(stretch))
        remote = remote or _REMOTE.search(stretch)
        tag = tag or find_tag(stretch)
    credentials = _verify(source, trust_list) if is_embedded else None
    if source.failures:
        raise source.failures[0]
    if remote and not credentials:
        credentials = {"state": State.REMOTE, "url": plain_text(remote[1].decode(errors="replace"))}
    found = {
        kind: {name: value for name, value in fields.items() if value}
        for kind, fields in (("c2pa", credentials), ("aigc", tag))
        if fields
    }
    return json.dumps(found, ensure_ascii=False, separators=(",", ":")) if found else None


def _verify(file: Source, trust_list: str) -> dict[str, Any] | None:
    """On a copy, since the library would take a failed read for a fault of the manifest."""
    if file.size > MOST_VERIFIED_BYTES:
        return _unchecked(f"the file is over {MOST_VERIFIED_BYTES / 2**30:g} GiB")
    try:
        with TemporaryFile() as copy:
            shutil.copyfileobj(file, copy, 2**20)
            copy.seek(0)
            with DELAYS.waiting():  # it has a deadline of its own
                verifier = subprocess.run(
                    [*_VERIFIER, str(copy.fileno())],
                    pass_fds=[copy.fileno()],
                    input=trust_list.encode(),
                    capture_output=True,
                    check=True,
                )
    except OSError as error:
        return _unchecked(f"the machine failed: {error.strerror}")
    except subprocess.CalledProcessError:
        return _unchecked("the verifier crashed or ran out of time")
    found: dict[str, Any] | None = json.loads(verifier.stdout)
    return found


def _unchecked(reason: str) -> dict[str, Any]:
    return {"state": State.UNCHECKED, "reason": reason}
