"""A document about one file, to print or hand on. It runs no script, and names no server's path."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from facesift.analysis.people import clock, not_checked
from facesift.inference.bundle import Card
from facesift.jobs.detector import Check, Detector
from facesift.provenance.wording import describe
from facesift.results.calibrations import Calibration
from facesift.storage.files import replacing
from facesift.storage.inputs import current_version
from facesift.web.pictures.details import detail_of
from facesift.web.pictures.viewer import Viewers
from facesift.web.rendering import Template

_PAGE = Template(Path(__file__).with_name("document"), "document.html", may_load="img-src data:")


def document(
    row: dict[str, Any], shown: dict[str, Any], card: Card | None, calibration: Calibration | None
) -> tuple[bytes, str]:
    """The page and its policy. `shown` is a `Detail` with its pictures."""
    return _PAGE.render(
        row=row,
        name=row["uri"].rpartition("/")[2],
        faces=shown.get("faces", []),
        tracks=shown.get("tracks", []),
        more_tracks=shown.get("moreTracks", 0),
        lacks_pictures=bool(shown.get("problem")),
        provenance=describe(row["provenance"]),
        not_checked=[] if row["score"] is None else not_checked(row),
        card=card,
        calibration=calibration,
        clock=clock,
        written=datetime.now(UTC),
        release=metadata.version("facesift"),
    )


def write_document(
    output: Path, answer: Check, name: str, detector: Detector, timeout_s: float
) -> None:
    """`answer` is of a file that is still where it was checked."""
    row, shown = answer.as_row(), {}
    if answer.faces:
        detail = detail_of(row | {"version": current_version(row["uri"])}, answer.faces)
        with closing(Viewers(1, timeout_s)) as viewers:
            pictures = viewers.pictures(replace(detail.request, model=detector.model))
        shown = detail.with_pictures(pictures)
    row["uri"] = "standard input" if name == "-" else name
    with replacing(output) as file:
        file.write(document(row, shown, detector.card, detector.calibration)[0])
