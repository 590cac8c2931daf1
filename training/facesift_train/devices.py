"""Where torch computes, and in what precision."""

from contextlib import AbstractContextManager, nullcontext

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    # Autocast refuses the meta device, on which operations are counted.
    is_mixed = device.type != "meta" and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if is_mixed else nullcontext()


def has_bfloat16(device: torch.device) -> bool:
    """In hardware, where it is several times as fast as float32. Emulated, it is slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
