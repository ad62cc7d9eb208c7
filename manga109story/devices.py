"""Where a network runs."""

import torch


def default_device(*, cuda_only: bool = False) -> torch.device:
    """This process's accelerator, or else the CPU. `cuda_only` is for work that needs float64 or CUDA's kernels."""
    found = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    return found if found and (found.type == "cuda" or not cuda_only) else torch.device("cpu")
