"""Writing a torch module as one ONNX file."""

import logging
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from facesift_train.bundling import check_size
from facesift_train.stitching import IR_VERSION, OPSET


def write_onnx(
    module: torch.nn.Module,
    example: torch.Tensor,
    path: Path,
    input_name: str,
    output_names: Sequence[str],
    *,
    free_axes: Sequence[int],
    doc: str,
) -> None:
    check_size(sum(weight.nbytes for weight in module.parameters()))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        module,
        (example,),
        input_names=[input_name],
        output_names=output_names,
        dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    # The exporter notes a stack trace on every node, and with it this user's file paths.
    ClearMetadataAndDocStringPass()(program.model)
    graph = program.model_proto
    graph.ir_version = IR_VERSION
    graph.doc_string = doc
    onnx.checker.check_model(graph)
    onnx.save(graph, path)
