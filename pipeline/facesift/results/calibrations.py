"""Thresholds, kept with the results. The latest for a model and settings is the one in force."""

import json
import math
import uuid
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import DamagedFileError, FacesiftError
from facesift.results.checksums import check_against_name, named_with_checksum
from facesift.results.measures import Measure
from facesift.results.runs import Run
from facesift.results.schema import CALIBRATIONS_FOLDER
from facesift.storage.store import Store

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Calibration:
    model: str
    model_hash: str
    settings_id: str
    measure: Measure
    threshold: float  # a video is flagged above it
    fpr: float  # the bound on false alarms, with 95% confidence
    reals: int
    reals_flagged: int
    fakes: int
    fakes_flagged: int
    detection_interval_95: list[float] | None  # None without fakes
    labels: str  # the file's name
    calibrated_on: str  # the results folder that the labelled videos are in
    stored_at: str = ""
    format_version: int = FORMAT_VERSION

    @property
    def key(self) -> tuple[str, str]:
        return self.model_hash, self.settings_id

    @property
    def rule(self) -> str:
        return f"{self.measure} above {self.threshold:.6g}"

    @property
    def false_alarms(self) -> str:
        return (
            f"at most {self.fpr * 100:g}% of real videos like the labelled ones, with 95% "
            f"confidence ({self.reals_flagged:,} of {self.reals:,} were flagged)"
        )

    @property
    def detection(self) -> str:
        if self.detection_interval_95 is None:
            return "unknown, because no scored video was labelled fake"
        low, high = self.detection_interval_95
        return (
            f"{self.fakes_flagged / self.fakes:.1%} of fakes (95% interval {low:.1%} to "
            f"{high:.1%}; {self.fakes_flagged:,} of {self.fakes:,} were flagged)"
        )


def flags(run: Run, calibration: Calibration | None) -> pa.ChunkedArray:
    """Null, never false, for a video that is unscored or has no threshold."""
    if calibration is None:
        return pa.chunked_array([pa.nulls(len(run.rows), pa.bool_())])
    return pc.greater(run.rows[calibration.measure.column], calibration.threshold)


def calibration_names(store: Store) -> list[str]:
    names = store.names(CALIBRATIONS_FOLDER)
    return [name for name in names if name.endswith(".json") and not name.startswith(".")]


def read_calibrations(store: Store) -> dict[tuple[str, str], Calibration]:
    stored = [read_calibration(store, name) for name in calibration_names(store)]
    return {each.key: each for each in sorted(stored, key=lambda each: each.stored_at)}


def save_calibration(store: Store, calibration: Calibration) -> None:
    stamp = datetime.now(UTC)
    if earlier := read_calibrations(store).get(calibration.key):  # the clock may have gone back
        stamp = max(stamp, datetime.fromisoformat(earlier.stored_at) + timedelta(microseconds=1))
    fields = asdict(replace(calibration, stored_at=stamp.isoformat(timespec="microseconds")))
    name = f"{CALIBRATIONS_FOLDER}/{stamp:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}.json"
    data = (json.dumps(fields, indent=2) + "\n").encode()
    store.write(named_with_checksum(name, data), data)


def read_calibration(store: Store, name: str) -> Calibration:
    name = f"{CALIBRATIONS_FOLDER}/{name}"
    path, data = store.location(name), store.read(name)
    check_against_name(path, data)
    try:
        fields = json.loads(data)
        if fields["format_version"] > FORMAT_VERSION:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        calibration = Calibration(**fields | {"measure": Measure(fields["measure"])})
        datetime.fromisoformat(calibration.stored_at)
        if not math.isfinite(calibration.threshold):
            raise ValueError("the threshold is not a number")
    except (ValueError, TypeError, KeyError) as error:
        raise DamagedFileError(path, f"it is not a calibration: {error!r}") from error
    return calibration
