"""`facesift keys` and `facesift audit`"""

import json
import sys
from typing import Annotated

import typer

from facesift.cli.result_options import Dest
from facesift.cli.terminal import new_app, say, user_name
from facesift.web.access.roles import Role

Name = Annotated[str, typer.Argument(metavar="NAME", help="Who or what holds the key.")]

keys = new_app()


@keys.command()
def add(
    dest: Dest,
    name: Name,
    role: Annotated[
        Role,
        typer.Option(
            case_sensitive=False,
            help="submit sends files and reads its own answers; review also reads and labels all.",
        ),
    ],
) -> None:
    """Make a key, and print it. It is shown only this once."""
    from facesift.results.audit import record
    from facesift.results.writer import prepare_output
    from facesift.storage.store import open_store
    from facesift.web.access.keys import add_key

    prepare_output(store := open_store(dest))
    print(add_key(store, name, role))
    record(store, "key_added", user_name(), key=name.strip(), key_role=role)


@keys.command("list")
def list_keys(dest: Dest) -> None:
    """Show each key's name, role and dates."""
    from facesift.results.queries import open_results
    from facesift.web.access.keys import read_keys

    found = read_keys(open_results(dest)).values()
    for key in found:
        revoked = f"  (revoked {key.revoked_at})" * bool(key.revoked_at)
        say(f"{key.role:6}  {key.created_at}  {key.name}{revoked}")
    if not found:
        say("There is no key yet; `facesift keys add` makes one.")


@keys.command()
def revoke(dest: Dest, name: Name) -> None:
    """End a key, and its sessions, on every server within seconds."""
    from facesift.results.audit import record
    from facesift.results.queries import open_results
    from facesift.web.access.keys import revoke_key

    revoke_key(store := open_results(dest), name)
    record(store, "key_revoked", user_name(), key=name.strip())
    say(f"Revoked the key of {name.strip()}.")


def audit(dest: Dest) -> None:
    """Print who did what, as JSON lines. A video that is not forgotten has its `uri`."""
    from facesift.results.audit import read_audit
    from facesift.results.catalog import Catalog
    from facesift.results.queries import open_results

    store = open_results(dest)
    ids = list({line["result_id"] for line in read_audit(store) if "result_id" in line})
    named = "SELECT result_id, uri FROM stored WHERE result_id IN (SELECT unnest(?::TEXT[]))"
    uris = dict(zip(*Catalog(store, []).query(named, ids).to_pydict().values(), strict=True))
    for line in read_audit(store):
        uri = {"uri": uris.get(line["result_id"])} if "result_id" in line else {}
        sys.stdout.write(json.dumps(line | uri) + "\n")
