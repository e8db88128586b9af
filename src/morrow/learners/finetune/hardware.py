"""Where training runs, and what that hardware is good for."""

import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import torch

from morrow.errors import InputError

COMPILE_STEPS = 30_000  # an estimate, not measured: a minute of compiling over 2 ms saved in each step


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, and PyTorch finds no GPU. Use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Where it is only emulated, it is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def repays_compiling(device: torch.device, steps: int) -> bool:
    """Compiling needs Triton, which needs a C compiler, Python's headers and a GPU of Ampere's generation or later."""
    if not is_gpu(device) or steps < COMPILE_STEPS:
        return False
    tools = find_spec("triton") and shutil.which("gcc") and Path(sysconfig.get_path("include"), "Python.h").exists()
    return bool(tools) and torch.cuda.get_device_capability(device)[0] >= 8
