"""From what the user typed after --model to weights that are fit to screen with."""

import os
from collections.abc import Sequence

from facesift.core.errors import FacesiftError
from facesift.core.retry import DEFAULT_RETRY_S, Retry
from facesift.inference.bundle import check_fit_to_screen, load_bundle
from facesift.inference.in_process import LocalModel
from facesift.inference.scorer import Model


def choose_models(
    names: Sequence[str | os.PathLike[str]],
    *,
    triton: str | None = None,
    cuda: bool = False,
    retry_s: float = DEFAULT_RETRY_S,
    allow_other_crop: bool = False,
) -> list[Model]:
    """The same weights under two names count once."""
    if not names:
        raise FacesiftError("No model was given; leave the option out to use the default.")
    models: list[Model]
    if triton is None:
        if cuda:
            from facesift.inference.runtime import check_cuda_build

            check_cuda_build()
        models = [LocalModel(load_bundle(name), cuda) for name in names]
    elif cuda:
        raise FacesiftError("With --triton the server does the scoring; leave out --device.")
    else:
        # gRPC takes a while to import, and most jobs on one machine never need it.
        from facesift.inference.triton import find_on_triton
        from facesift.inference.triton_server import Endpoint

        endpoint, retry = Endpoint.parse(triton), Retry(retry_s)
        models = [find_on_triton(name, endpoint, retry) for name in names]
    for model in models:
        check_fit_to_screen(model.card, allow_other_crop=allow_other_crop)
    return list({model.card.sha256: model for model in models}.values())
