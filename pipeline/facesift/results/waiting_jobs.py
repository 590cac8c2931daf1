"""The jobs that servers have accepted and not finished, as their output shows them.

Each has a file in `uploads/` that holds its URI. Other servers answer by it, and `forget` withdraws
the job by deleting it. If that folder is the server's spool, the file is the spool's own note.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from facesift.results import schema
from facesift.storage.store import Store
from facesift.storage.uris import FILE_PREFIX_DIGITS, file_prefix

NOTE, KEPT, ANNOUNCED = ".job", ".kept", ".announced"
NOTICE = "-job"  # from a server whose spool is elsewhere
IN_A_SPOOL = re.compile(r"[0-9a-f]{32}(\.job|-job|\.kept|\.announced)?|\.[0-9a-f]{32}\.tmp")


def notice_of(uri: str, kind: str = NOTICE) -> str:
    return f"{schema.UPLOADS_FOLDER}/{file_prefix(uri)}{kind}"


def is_waiting(store: Store, uri: str) -> bool:
    return any(store.exists(notice_of(uri, kind)) for kind in (NOTE, NOTICE))


def was_withdrawn(store: Store, uri: str) -> bool:
    """Of a job that had such a file. A disk that is not mounted shows no erasure either."""
    marks = schema.ERASURE_UNDER_WAY, schema.ERASURE_MARK
    return not is_waiting(store, uri) and any(map(store.exists, marks))


def waiting_uris(store: Store) -> Iterator[str]:
    for name in store.names(schema.UPLOADS_FOLDER):
        if name[FILE_PREFIX_DIGITS:] in (NOTE, NOTICE):
            with suppress(FileNotFoundError):
                yield store.read(f"{schema.UPLOADS_FOLDER}/{name}").decode(errors="replace")
