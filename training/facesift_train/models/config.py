"""What every family's options have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field

from facesift.core.settings import CROP
from facesift.inference.inputs import FACES, Input
from facesift_train.models.detector import HEATMAP_CELL, FaceModel


def _inside_the_crop(view: tuple[int, int, int]) -> tuple[int, int, int]:
    left, top, side = view
    if not side or max(left, top) + side > CROP.size:
        raise ValueError(f"view must lie inside the {CROP.size} px crop")
    return view


Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
_Cells = Annotated[int, Field(ge=0, multiple_of=HEATMAP_CELL)]
# The square of the crop that a model looks at: left, top and side.
View = Annotated[tuple[_Cells, _Cells, _Cells], AfterValidator(_inside_the_crop)]


@dataclass(frozen=True, kw_only=True)
class ModelConfig(ABC):
    """Configs are equal if one can start from the other's weights. The defaults are the papers'."""

    takes: ClassVar[Input] = FACES
    family: str
    backbone: str

    @abstractmethod
    def build(self, *, pretrained: bool = False, weights: Path | None = None) -> FaceModel:
        """`weights` is a file of the backbone's, in place of a download."""

    def for_data(self, *, whole_stills: bool) -> Self:
        return self
