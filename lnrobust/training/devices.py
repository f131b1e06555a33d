"""Which hardware there is, and how one job uses it."""

import logging
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from lnrobust.errors import InputError, unknown


def find_devices(kind: str) -> list[str]:
    """List the devices of one kind. `auto` prefers CUDA, then MPS, then the processor."""
    found = {
        "cuda": [f"cuda:{index}" for index in range(torch.cuda.device_count())],
        "mps": ["mps"] if torch.backends.mps.is_available() else [],
        "cpu": ["cpu"],
    }
    if kind == "auto":
        return next(devices for devices in found.values() if devices)
    if kind not in found:
        raise InputError(unknown("device", kind, ["auto", *found]))
    if not found[kind]:
        raise InputError(f"PyTorch finds no {kind} device here. Use `--device auto` or `--device cpu`.")
    return found[kind]


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"cpu ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})" if device.type == "cpu" else "mps"


def resolve_precision(precision: str, device: torch.device) -> str:
    """Turn `auto` into bf16 where the device has it natively; emulated, it is slower than fp32."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "fp32"


def hardware(device: torch.device, precision: str) -> list[str]:
    """What a cache key must say of the machine, or a warm cache could change a cell's numbers."""
    return [device_name(device), resolve_precision(precision, device), torch.__version__]


@contextmanager
def reproducible(device: torch.device, threads: int) -> Iterator[None]:
    """Run a job quietly, with fixed threads and deterministic kernels, and leave the process as it was."""
    threads_before, disabled_before = torch.get_num_threads(), logging.root.manager.disable
    strict_before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    try:
        logging.disable(logging.WARNING)
        torch.set_num_threads(threads)
        if device.type == "cuda":
            torch.use_deterministic_algorithms(True, warn_only=True)
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        with (
            warnings.catch_warnings(action="ignore"),
            threadpool_limits(threads),
            torch.random.fork_rng([device] if device.type == "cuda" else []),
        ):
            yield
    finally:
        if device.type == "cuda":
            torch.use_deterministic_algorithms(strict_before[0], warn_only=strict_before[1])
        torch.set_num_threads(threads_before)
        logging.disable(disabled_before)
