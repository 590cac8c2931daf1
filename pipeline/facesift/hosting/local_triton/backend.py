"""Stands in for Triton's `onnxruntime` backend, which NVIDIA's wheel lacks.

It runs in the local server's own environment, where facesift is not installed.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, _arguments: dict[str, str]) -> None:
        path = Path(triton.get_model_dir(), "model.onnx")
        options = onnxruntime.SessionOptions()
        # Its idle threads would spin on the cores that the workers decode with.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]

    def execute(self, requests: list[Any]) -> list[Any]:
        parts = [triton.get_input_tensor_by_name(each, self._input).as_numpy() for each in requests]
        outputs = self._session.run(self._outputs, {self._input: np.concatenate(parts)})
        ends = np.cumsum([len(part) for part in parts[:-1]], dtype=int)
        return [
            triton.InferenceResponse(list(map(triton.Tensor, self._outputs, answer)))
            for answer in zip(*(np.split(output, ends) for output in outputs), strict=True)
        ]
