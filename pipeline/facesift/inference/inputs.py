"""What models take. A bundle has one graph for each input that its card declares."""

from dataclasses import dataclass
from typing import Any

from facesift.core.settings import CROP


@dataclass(frozen=True)
class Input:
    name: str  # of the tensor
    type: str  # NumPy's name for it
    shape: tuple[int, ...]  # without the batch axis
    file: str  # of the graph that takes it

    def declared(self) -> dict[str, Any]:
        """As a card holds it."""
        return {"type": self.type, "shape": list(self.shape), "file": self.file}

    def served_as(self, model: str) -> str:
        """Triton serves each graph as a model of its own."""
        return model if self == FACES else f"{model}-{self.name}"

    def __str__(self) -> str:
        return f"{self.name!r}, {self.type} [N, {', '.join(map(str, self.shape))}]"


FACES = Input("faces", "uint8", (CROP.size, CROP.size, 3), "model.onnx")
MOTION = Input("motion", "float32", (17, 32, 32), "motion.onnx")
INPUTS = FACES, MOTION  # every model has the first
