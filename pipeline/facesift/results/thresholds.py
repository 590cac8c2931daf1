"""Flagging rows as they come, in a process that may outlast the next `calibrate`."""

import math
import time
from collections.abc import Mapping
from typing import Any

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
        """None, never false, for a video that is unscored or has no threshold."""
        calibration = self.of(row["model_hash"], row["settings_id"])
        if calibration is None or (value := row[calibration.measure.column]) is None:
            return None
        return bool(value > calibration.threshold)
