"""`facesift similar`"""

import json
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from facesift.cli.result_options import Dest
from facesift.cli.terminal import Format, say
from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.core.settings import DEFAULT_TIMEOUT_S
from facesift.inference.bundle import DEFAULT_MODEL

_FACE = {
    "same": "the face is the same",
    "differs": "THE FACE DIFFERS, so one of the two may be a forgery of the other",
    None: "the faces were not compared",
}


def similar(
    dest: Dest,
    name: Annotated[
        str, typer.Argument(metavar="FILE|URI", help="A video of DEST, or any other file.")
    ],
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
) -> None:
    """Find other edits of the same footage, and the original of a forgery. It stores nothing."""
    from facesift.analysis.people import clock

    found = _search(dest, name)
    if form is Format.JSON:
        print(json.dumps(found, indent=2))
        return
    for row in found:
        label = f", labelled {row['label']}" * bool(row["label"])
        say(f"{row['uri']}  ({row['verdict']}{label})")
        say(
            f"  From {clock(row['start_s'])} to {clock(row['end_s'])} it shows this video's "
            f"{clock(row['query_start_s'])} to {clock(row['query_end_s'])}"
            f"{', mirrored' * row['mirrored']}; {_FACE[row['face']]}."
        )
    if not found:
        say("No other edit of this footage was found.")


def _search(dest: str, name: str) -> list[dict[str, Any]]:
    from facesift.executors.machine import choose_workers
    from facesift.inference.choice import choose_models
    from facesift.jobs.detector import as_uri
    from facesift.results import schema
    from facesift.results.catalog import Catalog
    from facesift.results.footage import Footage
    from facesift.results.labels import LabelLog
    from facesift.results.queries import open_results
    from facesift.storage.inputs import current_version
    from facesift.storage.uploads import is_upload, where_stored
    from facesift.storage.uris import is_s3
    from facesift.web.pictures.cache import Cache
    from facesift.web.pictures.locator import Locator
    from facesift.web.pictures.viewer import Viewers
    from facesift.web.similar import PICTURE_FIELDS, Finder

    store, uri, version = open_results(dest), name, ""
    if not is_upload(name):
        with as_uri(name) as uri:
            version = current_version(uri)
    catalog, footage, labels = Catalog(store, ["verdict"]), Footage(store), LabelLog(store)
    labels.follower.refresh()
    spool = None if is_s3(dest) else Path(dest, schema.UPLOADS_FOLDER).absolute()
    rows = catalog.rows("uri = ? AND ? IN ('', version) ORDER BY committed_at DESC", uri, version)
    if not (rows or version) or os.path.isdir(name):
        raise FacesiftError(f"{name} is neither a file nor a video of {dest}; check its name.")
    with (
        closing(Viewers(min(4, choose_workers(None)), DEFAULT_TIMEOUT_S)) as viewers,
        closing(Cache(sys.maxsize)) as cache,
    ):
        faces = Locator(store, schema.FACES_FOLDER, "result_id")
        finder = Finder(
            *(catalog, footage, labels, viewers, cache, faces),
            lambda row: where_stored(Video(row["uri"], row["version"]), spool),
        )
        if rows and (len(footage.of(rows).of(0)) or not version):
            found = finder.like_row(rows[0])
        else:
            video = Video(uri, version)
            found = finder.like_file(
                video, viewers.screened(video, *choose_models([DEFAULT_MODEL]))
            )
    if unsearched := finder.unsearched():
        print(
            f"Not searched, as an earlier release made no hashes: {unsearched:,}.", file=sys.stderr
        )
    return [{k: value for k, value in row.items() if k not in PICTURE_FIELDS} for row in found]
