"""Thresholds, kept with the results. The latest for a model and settings is the one in force."""

import json
import math
import uuid
from collections.abc import Container
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta

from facesift.core.errors import DamagedFileError, FacesiftError
from facesift.core.settings import Settings, options_for
from facesift.results.checksums import check_against_name, named_with_checksum
from facesift.results.filters import Measure
from facesift.results.parts import part_names
from facesift.results.schema import CALIBRATIONS_FOLDER, VIDEOS_FOLDER
from facesift.storage.store import Store

FORMAT_VERSION = 2
PAGES_SAMPLE = "the review pages' sample"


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
    # These are not known of format 1.
    unjudged: int = 0  # sampled videos that were unseen, changed or disputed
    unjudged_flagged: int = 0
    estimated: int = 0  # labelled videos whose scores were estimates
    settings: str = ""
    set_by: str = ""
    set_at: str = ""  # before its labels were read
    follows_labels: bool = False  # they were given in this output's sample, and may be corrected
    out_of_date: str = ""  # why its figures no longer hold; it still flags
    stored_at: str = ""
    format_version: int = FORMAT_VERSION

    @property
    def key(self) -> tuple[str, str]:
        return self.model_hash, self.settings_id

    @property
    def rule(self) -> str:
        return f"{self.measure} above {self.threshold:.6g}"

    @property
    def origin(self) -> str:
        when = datetime.fromisoformat(self.set_at or self.stored_at)
        return f"{f'by {self.set_by} ' if self.set_by else ''}on {when:%Y-%m-%d %H:%M} UTC"

    @property
    def false_alarms(self) -> str:
        if self.out_of_date:
            return f"unknown. The threshold is out of date, because {self.out_of_date}; set it anew"
        unjudged = (
            f", and {self.unjudged_flagged:,} of {self.unjudged:,} that were unseen, changed or "
            "disputed, which count against the bound"
        )
        estimates = (
            f". The scores of {self.estimated:,} labelled videos are estimates from embeddings, so "
            "this does not hold for videos that the model screens itself"
        )
        return (
            f"at most {self.fpr * 100:g}% of real videos like the labelled ones, with 95% "
            f"confidence ({self.reals_flagged:,} of {self.reals:,} were flagged"
            f"{unjudged if self.unjudged else ''}){estimates if self.estimated else ''}"
        )

    @property
    def detection(self) -> str:
        if self.out_of_date:
            return "unknown"
        if self.detection_interval_95 is None:
            return "unknown, because no scored video was labelled fake"
        low, high = self.detection_interval_95
        return (
            f"{self.fakes_flagged / self.fakes:.1%} of fakes (95% interval {low:.1%} to "
            f"{high:.1%}; {self.fakes_flagged:,} of {self.fakes:,} were flagged)"
        )


def calibration_names(store: Store) -> list[str]:
    names = store.names(CALIBRATIONS_FOLDER)
    return [name for name in names if name.endswith(".json") and not name.startswith(".")]


def read_calibrations(store: Store) -> dict[tuple[str, str], Calibration]:
    stored = [read_calibration(store, name) for name in calibration_names(store)]
    return {each.key: each for each in sorted(stored, key=lambda each: each.stored_at)}


def check_first_job(store: Store, model_hashes: Container[str], settings: Settings) -> None:
    """Refuses to begin an output with settings that its thresholds do not hold for."""
    if not calibration_names(store) or part_names(store, VIDEOS_FOLDER):
        return
    ready = [each for each in read_calibrations(store).values() if each.model_hash in model_hashes]
    usable = {each.model_hash for each in ready if each.settings_id == settings.id}
    if unusable := [each for each in ready if each.model_hash not in usable]:
        options = options_for(unusable[0].settings) or "those of the output that it came from"
        raise FacesiftError(
            f"The threshold of {unusable[0].model} in {store.location()} holds only for other "
            f"settings, so nothing would be flagged; use {options}, or another --output."
        )


def save_calibration(store: Store, calibration: Calibration) -> None:
    stamp = datetime.now(UTC)
    if earlier := read_calibrations(store).get(calibration.key):  # the clock may have gone back
        stamp = max(stamp, _just_after(earlier))
    _write(store, calibration, stamp)


def mark_out_of_date(store: Store, calibration: Calibration, why: str) -> None:
    """Only just later, so that a threshold which someone sets meanwhile stays in force."""
    _write(store, replace(calibration, out_of_date=why), _just_after(calibration))


def _just_after(calibration: Calibration) -> datetime:
    return datetime.fromisoformat(calibration.stored_at) + timedelta(microseconds=1)


def _write(store: Store, calibration: Calibration, stamp: datetime) -> None:
    stored_at = stamp.isoformat(timespec="microseconds")
    fields = asdict(replace(calibration, stored_at=stored_at, format_version=FORMAT_VERSION))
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
        if fields["format_version"] == 1 and fields["labels"] == PAGES_SAMPLE:
            fields["out_of_date"] = "an earlier facesift set it, whose sample could be biased"
        calibration = Calibration(**fields | {"measure": Measure(fields["measure"])})
        datetime.fromisoformat(calibration.stored_at)
        datetime.fromisoformat(calibration.set_at or calibration.stored_at)
        if not math.isfinite(calibration.threshold):
            raise ValueError("the threshold is not a number")
    except (ValueError, TypeError, KeyError) as error:
        raise DamagedFileError(path, f"it is not a calibration: {error!r}") from error
    return calibration
