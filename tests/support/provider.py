"""An OpenID Connect provider on loopback."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.commands import free_ports, is_listening, wait_for

_PROGRAM = Path(__file__).parents[2] / ".tools/apart/bin/oidc-provider-mock"  # from `make test`
PEOPLE = [
    {"sub": "ana", "email": "ana@example.com", "realm": {"groups": ["staff", "moderators"]}},
    {"sub": "bo", "email": "bo@example.com", "realm": {"groups": ["platform", "moderators"]}},
    {"sub": "cy", "email": "cy@example.com", "realm": {"groups": ["admin"]}},
]


@contextmanager
def provider():
    """Gives the options of `facesift serve` that use it."""
    people = [word for each in PEOPLE for word in ("--user-claims", json.dumps(each))]
    command = [_PROGRAM, "-p", str(port := free_ports()), *people]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: is_listening(port))
            yield [
                *("--oidc-issuer", f"http://127.0.0.1:{port}", "--oidc-client-id", "facesift"),
                *("--oidc-roles-claim", "realm.groups", "--oidc-role", "moderators=review"),
                *("--oidc-role", "platform=admin"),
            ]
        finally:
            process.kill()
