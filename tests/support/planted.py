"""A forgery with a known place and time, and a model that sees nothing else."""

import cv2
import onnx
import onnx.parser

from facesift.inference.bundle import Card, hash_file, screening_crop


def plant(image, x, y, radius):
    return cv2.circle(image.copy(), (x, y), radius, (0, 255, 0), -1)


def write_planted_bundle(folder, gain=400.0):
    """It scores how much of the crop is pure green, and its heat map says where."""
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        planted (uint8[N, 384, 384, 3] faces) => (float[N, 1] score, float[N, 24, 24] heatmap) {{
            pixels = Cast <to = 1> (faces)
            mix = Constant <value = float[3, 1] {{-0.006, 0.006, -0.006}}> ()
            tint = MatMul (pixels, mix)
            green = Relu (tint)
            planes = Transpose <perm = [0, 3, 1, 2]> (green)
            cells = AveragePool <kernel_shape = [16, 16], strides = [16, 16]> (planes)
            bounded = Tanh (cells)
            channel = Constant <value_ints = [1]> ()
            heatmap = Squeeze (bounded, channel)
            rows = Flatten (cells)
            share = ReduceMean (rows, channel)
            gain = Constant <value_float = {gain}> ()
            offset = Constant <value_float = 3.0> ()
            scaled = Mul (share, gain)
            odds = Sub (scaled, offset)
            score = Sigmoid (odds)
        }}
    """)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(graph, folder / "model.onnx")
    Card(
        name=folder.name,
        sha256=hash_file(folder / "model.onnx"),
        crop=screening_crop(),
        trained_on=["nothing: it looks for green"],
        terms="none",
        limits="It sees <green> alone.",
        accuracy={"summary": "perfect on green spots"},
    ).write(folder)
    return folder
