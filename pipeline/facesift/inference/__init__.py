"""From face crops to scores: bundles, ONNX Runtime and the Triton client."""
