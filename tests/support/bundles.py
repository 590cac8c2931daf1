"""Bundles with a known answer."""

from dataclasses import replace

import onnx
import onnx.parser

from facesift.inference.bundle import Card, hash_file, screening_crop


def write_bundle(
    folder, *, divisor=255.0, input_name="faces", then="score = Identity (plain)", **card_fields
):
    """A model whose score is the crop's mean value over `divisor`, or what `then` makes of it."""
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        brightness (uint8[N, 384, 384, 3] {input_name}) => (float[N, 1] score) {{
            pixels = Cast <to = 1> ({input_name})
            rows = Flatten (pixels)
            axes = Constant <value_ints = [1]> ()
            mean = ReduceMean (rows, axes)
            divisor = Constant <value_float = {divisor}> ()
            plain = Div (mean, divisor)
            quarter = Constant <value_float = 0.25> ()
            {then}
        }}
    """)
    return _save(graph, folder, card_fields)


def write_embedding_bundle(folder):
    """The same score, and the mean of each colour as its embedding."""
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        colours (uint8[N, 384, 384, 3] faces) => (float[N, 1] score, float[N, 3] embedding) {
            pixels = Cast <to = 1> (faces)
            places = Constant <value_ints = [1, 2]> ()
            colours = ReduceMean <keepdims = 0> (pixels, places)
            white = Constant <value_float = 255.0> ()
            embedding = Div (colours, white)
            across = Constant <value_ints = [1]> ()
            score = ReduceMean (embedding, across)
        }
    """)
    return _save(graph, folder, {})


def _save(graph, folder, card_fields):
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
