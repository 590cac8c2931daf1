"""Flagging rows as they come, in a process that may outlast the next `calibrate`."""

import math
import time
from collections.abc import Mapping
from typing import Any

from facesift.core.records import are_too_poor
from facesift.results.calibrations import Calibration, read_calibrations
from facesift.storage.store import Store

_FRESH_S = 2


class Thresholds:
    """Threads may share it."""

    def __init__(self, store: Store) -> None:
        self._store, self._read_at = store, -math.inf
        self._calibrations: dict[tuple[str, str], Calibration] = {}

    def of(self, model_hash: str, settings_id: str) -> Calibration | None:
        if time.monotonic() - self._read_at > _FRESH_S:
            self.refresh()
        return self._calibrations.get((model_hash, settings_id))

    def refresh(self) -> None:
        self._calibrations, self._read_at = read_calibrations(self._store), time.monotonic()

    def is_flagged(self, row: Mapping[str, Any]) -> bool | None:
        calibration = self.of(row["model_hash"], row["settings_id"])
        if calibration is None:
            return None
        return verdict(row, calibration.measure.column, calibration.threshold)


def verdict(row: Mapping[str, Any], column: str, threshold: float) -> bool | None:
    """None, never false, for a video that is unscored, or whose faces are too poor to clear it."""
    if row[column] is not None and row[column] > threshold:
        return True
    is_unknown = row[column] is None or are_too_poor(
        row["faces_unclear"] or 0, row["faces_found"] or 0
    )
    return None if is_unknown else False
