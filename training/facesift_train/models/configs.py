"""Each model's options. The defaults are the papers'."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from facesift.core.settings import CROP

Positive = Annotated[int, Field(gt=0)]
Triple = tuple[Positive, Positive, Positive]
Cells = Annotated[int, Field(ge=0, le=CROP.size, multiple_of=8)]
Side = Annotated[int, Field(ge=64, le=1024, multiple_of=32)]
# Table 6: both attentions, either alone, plain self-attention, or the bands with no attention.
Fusion = Literal["fsf", "fsa", "cma", "sa", "dwt"]

# Brows to chin, as left, top and side: hair and rooms say more about a dataset than about forgery.
FACE_VIEW = (64, 104, 256)


@dataclass(frozen=True, kw_only=True)
class MswtConfig:
    family: Literal["mswt"] = "mswt"
    backbone: str = "legacy_xception"
    fusion: Fusion = "fsf"
    levels: Annotated[int, Field(ge=0, le=3)] = 3  # Table 7; 0 is the backbone alone
    widths: Triple = (64, 128, 320)
    heads: Triple = (1, 2, 5)
    reductions: Triple = (8, 4, 2)
    # The square of the crop that the model looks at: left, top and side.
    view: tuple[Cells, Cells, Cells] = (0, 0, CROP.size)
    input_size: Side = CROP.size
    even_light: bool = False  # bring every face to one brightness and tint, so neither is a clue

    def __post_init__(self) -> None:
        _check_view(self.view)
        if any(
            width % heads or width < 2 for width, heads in zip(self.widths, self.heads, strict=True)
        ):
            raise ValueError("each of widths must be a multiple of its heads")
        if any(each << level > self.input_size // 4 for level, each in enumerate(self.reductions)):
            raise ValueError("a reduction is larger than its level's feature map")


@dataclass(frozen=True, kw_only=True)
class CgformerConfig:
    family: Literal["cgformer"] = "cgformer"
    backbone: str = "vit_base_patch16_224.augreg_in21k_ft_in1k"
    depth: Positive | None = None  # only the first so many blocks
    lora_rank: Annotated[int, Field(ge=0)] = 0  # above 0, only adapters and LayerNorms learn
    view: tuple[Cells, Cells, Cells] = (0, 0, CROP.size)
    input_size: Annotated[int, Field(ge=64)] = 224
    even_light: bool = False
    # For stills: ten unscaled views in testing. Otherwise, the whole crop is resized to one.
    ten_crop: bool = False
    shared_head: bool = True
    mask_head: bool = False  # the heat map comes from a head that learns where the forgery lies

    def __post_init__(self) -> None:
        _check_view(self.view)
        if self.input_size > CROP.size:
            raise ValueError(f"input_size must be at most {CROP.size}")


@dataclass(frozen=True, kw_only=True)
class GendConfig:
    family: Literal["gend"] = "gend"
    backbone: str = "vit_large_patch14_clip_quickgelu_224.openai"
    input_size: Annotated[int, Field(ge=32, le=1024)] = 224


def _check_view(view: tuple[int, int, int]) -> None:
    left, top, side = view
    if not side or max(left, top) + side > CROP.size:
        raise ValueError(f"view must lie inside the {CROP.size} px crop")


ModelConfig = Annotated[MswtConfig | CgformerConfig | GendConfig, Field(discriminator="family")]
