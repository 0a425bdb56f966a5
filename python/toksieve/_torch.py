"""Applies packed masks to PyTorch logits on any device, without waiting for the device."""

from functools import cache

import torch

from toksieve._errors import BackendError
from toksieve._native import CudaDevice, apply_mask, mask_words

_KERNEL_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def new_masks(rows: int, width: int, *, pinned: bool) -> torch.Tensor:
    """Unfilled masks on the host. PyTorch reuses pinned memory only once its copy is over."""
    return torch.empty(
        (rows, mask_words(width)), dtype=torch.int32, device="cpu", pin_memory=pinned
    )


@cache
def _kernels(device: torch.device) -> CudaDevice | None:
    """None where the library was built without CUDA, or the GPU is one that it doesn't know."""
    try:
        return CudaDevice(device.index) if device.type == "cuda" else None
    except BackendError:
        return None


@cache
def _bit_values(device: torch.device) -> torch.Tensor:
    return (1 << torch.arange(8, device=device)).to(torch.uint8)


def mask_by_torch(logits: torch.Tensor, masks: torch.Tensor) -> None:
    """Unpacks by bytes, so that the temporaries are a quarter of the size of float32 logits."""
    bits = masks.contiguous().view(torch.uint8).unsqueeze(-1) & _bit_values(masks.device)
    logits.masked_fill_(bits.flatten(-2)[..., : logits.shape[-1]] == 0, -torch.inf)


def mask_in_place(logits: torch.Tensor, masks: torch.Tensor) -> None:
    """Sets forbidden logits to -inf. Masks on the host travel to the device in one copy."""
    masks = masks.to(logits.device, non_blocking=masks.is_cpu and logits.is_cuda)
    is_plain = logits.dtype in _KERNEL_TYPES and logits.stride(-1) == 1 and not logits.requires_grad
    if is_plain and logits.is_cpu:
        apply_mask(logits, masks)
    elif is_plain and (kernels := _kernels(logits.device)):
        kernels.apply_mask(logits, masks)
    else:
        mask_by_torch(logits, masks)
