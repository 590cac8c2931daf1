"""The one home of ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facesift.core.environment import temporary_environment
from facesift.core.errors import FacesiftError

# ONNX Runtime reads this once, as it is imported.
with temporary_environment(ORT_DISABLE_TELEMETRY="1"):
    import onnxruntime

_ERRORS_ONLY, _FATAL_ONLY = 3, 4
_CUDA = "CUDAExecutionProvider"


class Network:
    """An ONNX graph with one input, run on one CPU thread or on a GPU."""

    def __init__(self, graph: Path | bytes, input_name: str, *, cuda: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        # The arena stays on, since fresh pages for each layer double a small net's time. It keeps
        # its largest size for ever, so callers bound their inputs.
        options.enable_mem_pattern = False
        data = graph.read_bytes() if isinstance(graph, Path) else graph
        if cuda:
            self._session = _cuda_session(data, options)
        else:
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        self._input = input_name
        self.output_names: list[str] = [output.name for output in self._session.get_outputs()]

    def run(
        self, batch: NDArray[np.generic], outputs: Sequence[str] | None = None
    ) -> list[NDArray[np.float32]]:
        results: list[NDArray[np.float32]] = self._session.run(outputs, {self._input: batch})
        return results


def check_cuda_build() -> None:
    if _CUDA not in onnxruntime.get_available_providers():
        raise FacesiftError(
            "--device cuda needs the package onnxruntime-gpu[cuda,cudnn] in place of onnxruntime; "
            "in a clone, run `make install-cuda` and use .venv-cuda/bin/facesift, or leave the "
            "option out to use the CPU."
        )


def _cuda_session(
    graph: bytes, options: onnxruntime.SessionOptions
) -> onnxruntime.InferenceSession:
    def tried(session: onnxruntime.InferenceSession) -> onnxruntime.InferenceSession:
        """Most of its memory is taken by the first run."""
        given = session.get_inputs()[0]
        shape = [side if isinstance(side, int) else 1 for side in given.shape]
        session.run(None, {given.name: np.zeros(shape, np.uint8)})
        return session

    check_cuda_build()
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    onnxruntime.preload_dlls()
    # TF32 would move scores away from the CPU's, and the search would run for each batch size.
    provider = _CUDA, {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
    problem = "its CUDA or cuDNN libraries did not load"
    try:
        session = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=0)
        if _CUDA in session.get_providers():
            return tried(session)
    except Exception as error:  # ONNX Runtime's errors have no common base
        # If the graph is at fault, this fails too.
        tried(onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"]))
        problem = " ".join(str(error).split())[-300:]
    raise FacesiftError(
        f"ONNX Runtime cannot use the GPU ({problem}); if it is out of memory, lower --workers; "
        "otherwise check that `nvidia-smi` shows CUDA 13 or later, or leave out --device cuda."
    )
