"""Bundles with a known answer."""

from dataclasses import replace

import onnx
import onnx.parser

from facesift.bundle import Card, hash_file, screening_crop


def write_bundle(folder, *, divisor=255.0, input_name="faces", **card_fields):
    """A model whose score is the crop's mean value over `divisor`."""
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        brightness (uint8[N, 384, 384, 3] {input_name}) => (float[N, 1] score) {{
            pixels = Cast <to = 1> ({input_name})
            rows = Flatten (pixels)
            axes = Constant <value_ints = [1]> ()
            mean = ReduceMean (rows, axes)
            divisor = Constant <value_float = {divisor}> ()
            score = Div (mean, divisor)
        }}
    """)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(graph, folder / "model.onnx")
    card = Card(
        name=folder.name,
        sha256=hash_file(folder / "model.onnx"),
        crop=screening_crop(),
        trained_on=["nothing: it measures brightness"],
        terms="none",
    )
    replace(card, **card_fields).write(folder)
    return folder
