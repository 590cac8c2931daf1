"""Class-balanced batches, each a function of the seed, the step and the worker alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from facesift.core.errors import FacesiftError
from facesift.core.records import Image, Indices
from facesift.inference.bundle import screening_crop
from facesift.inference.inputs import FACES
from facesift_train.data.augmentation import augment, blended_with_itself, random_square
from facesift_train.data.crops.pairs import Pairs
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import FAKE, REAL
from facesift_train.data.synthesis.camera import worsen
from facesift_train.data.synthesis.canvas import Rng
from facesift_train.data.synthesis.twins import TwinMaker
from facesift_train.models.recipe import Recipe

# Pictures, labels, and masks if they are known. Any worsened copies follow the labelled pictures.
Batch = tuple[Tensor, Tensor, Tensor]


def suited(stores: Sequence[CropStore], recipe: Recipe) -> list[CropStore]:
    """Those that hold its model's input. A motion model's twins can use portraits too."""
    own = [store for store in stores if store.gives == recipe.model.takes]
    if recipe.model.takes == FACES and (others := [s for s in stores if s not in own]):
        raise FacesiftError(
            f"{others[0].folder} holds bursts, which only the motion recipe takes; prepare the "
            "videos without --bursts, into another folder."
        )
    if not own:
        raise FacesiftError("A motion model learns from bursts; run `prepare` with --bursts.")
    return own


class TrainingCrops:
    """Draws a dataset and then a crop, so that a small dataset counts as much as a large one."""

    def __init__(self, stores: Sequence[CropStore], recipe: Recipe) -> None:
        stores = suited(stores, recipe)
        self._pools: dict[int, list[tuple[CropStore, Indices]]] = {
            label: [(store, rows) for store in stores if len(rows := store.for_training(label))]
            for label in (REAL, FAKE)
        }
        makes_fakes = {"self-blend", "forge"} & set(recipe.augment)
        if makes_fakes and stores[0].about.crop != screening_crop():
            raise FacesiftError(
                f"The {min(makes_fakes)} augmentation needs faces that `prepare` found itself."
            )
        if not self._pools[REAL]:
            raise FacesiftError("The training split has no real face; check `prepare`'s summary.")
        if not self.has_fakes and not makes_fakes:
            raise FacesiftError(
                "The training split has no fake; add some, or --set augment=flip,self-blend."
            )
        fakes = self._pools[FAKE] if recipe.paired else []
        self._pairs = {store: Pairs(store) for store, _ in fakes}
        if fakes and not any(self._pairs[store].any_for(rows) for store, rows in fakes):
            raise FacesiftError(
                "No fake shares a group with a real video, so none can be paired with its "
                "original; give groups in a labels file, or --set paired=false."
            )

    def __len__(self) -> int:
        return sum(len(rows) for pool in self._pools.values() for _, rows in pool)

    @property
    def has_fakes(self) -> bool:
        return bool(self._pools[FAKE])

    def draw(self, label: int, rng: Rng) -> tuple[CropStore, int]:
        store, rows = self._pools[label][int(rng.integers(len(self._pools[label])))]
        return store, int(rng.choice(rows))

    def original(self, store: CropStore, fake: int, rng: Rng) -> tuple[CropStore, int]:
        """Any real face stands in for an original that is not there."""
        row = self._pairs[store].real_of(fake)
        return self.draw(REAL, rng) if row is None else (store, row)


class Batches(torch.utils.data.Dataset[Batch]):
    """Indexed by step, so that a resumed run sees what an unbroken one would have."""

    def __init__(
        self,
        crops: TrainingCrops,
        recipe: Recipe,
        *,
        side: int,
        twins: TwinMaker | None = None,
        rank: int = 0,
        workers: int = 1,
    ) -> None:
        self._crops, self._recipe, self._side, self._twins = crops, recipe, side, twins
        self._rank, self._size = rank, recipe.batch_size // workers

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._recipe.seed, step, self._rank])
        fakes = (self._size + (step + self._rank) % 2) // 2  # an odd place alternates
        reals = self._size - fakes
        labels = [REAL] * reals + [FAKE] * fakes
        masks = np.empty(0, np.float32)
        if self._twins:
            pairs = [self._twins.draw(rng) for _ in range(max(reals, fakes))]
            images = [pair.real for pair in pairs[:reals]] + [pair.fake for pair in pairs[:fakes]]
            masks = np.stack([0 * pairs[0].mask] * reals + [pair.mask for pair in pairs[:fakes]])
            masks = masks.astype(np.float32, copy=False)
        elif self._recipe.paired:
            both = [self._draw_pair(rng) for _ in range(max(reals, fakes))]
            images = [real for real, _ in both[:reals]] + [fake for _, fake in both[:fakes]]
        else:
            images = [self._augment(self._draw(label, rng), rng) for label in labels]
        if self._recipe.steadiness_weight:
            images += [worsen(image, rng) for image in images]
        return torch.from_numpy(np.stack(images)), torch.tensor(labels), torch.from_numpy(masks)

    def _draw(self, label: int, rng: Rng) -> Image:
        if label == FAKE and self._blends(rng):
            return self._draw_self_blend(rng)[FAKE]
        return CropStore.picture(*self._crops.draw(label, rng))

    def _draw_pair(self, rng: Rng) -> list[Image]:
        """A real face and its own fake, augmented alike."""
        if self._blends(rng):
            images = self._draw_self_blend(rng)
        else:
            fake = self._crops.draw(FAKE, rng)
            images = [store.picture(row) for store, row in (self._crops.original(*fake, rng), fake)]
        seed = rng.integers(2**32)
        return [self._augment(image, np.random.default_rng(seed)) for image in images]

    def _blends(self, rng: Rng) -> bool:
        chosen = "self-blend" in self._recipe.augment
        return chosen and (not self._crops.has_fakes or rng.random() < 0.5)

    def _draw_self_blend(self, rng: Rng) -> list[Image]:
        store, row = self._crops.draw(REAL, rng)
        real = store.picture(row)
        return [real, blended_with_itself(real, store.crops["points"][row], rng)]

    def _augment(self, image: Image, rng: Rng) -> Image:
        return augment(random_square(image, self._side, rng), self._recipe.augment, rng)
