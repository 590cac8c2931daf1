"""The one home of ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# ONNX Runtime reads this once, as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_ERRORS_ONLY = 3


class Network:
    """An ONNX graph with one input, run on one CPU thread."""

    def __init__(self, path: Path, input_name: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        # Input sizes vary from video to video, and the arena would keep its largest for ever.
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            path.read_bytes(), options, providers=["CPUExecutionProvider"]
        )
        self._input = input_name
        self.output_names: list[str] = [output.name for output in self._session.get_outputs()]

    def run(
        self, batch: NDArray[np.generic], outputs: Sequence[str] | None = None
    ) -> list[NDArray[np.float32]]:
        results: list[NDArray[np.float32]] = self._session.run(outputs, {self._input: batch})
        return results
