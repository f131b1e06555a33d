"""Timing a whole process, and images to time it on."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil


def measure(command: list[str], folder: Path) -> dict[str, float]:
    """Run a command in a folder that also holds its store and cache, watching its processes."""
    environment = os.environ | {"LNROBUST_CACHE": str(folder / "cache"), "MLFLOW_TRACKING_URI": ""}
    processor_seconds, peak_bytes = {}, 0
    with (folder / "output.txt").open("w") as output:
        started = time.perf_counter()
        main = psutil.Popen([sys.executable, *command], cwd=folder, env=environment, stdout=output, stderr=output)
        while main.poll() is None:
            with suppress(psutil.Error):
                for process in [main, *main.children(recursive=True)]:
                    processor_seconds[process.pid] = sum(process.cpu_times()[:2])
                    peak_bytes = max(peak_bytes, process.memory_info().rss)
            with suppress(psutil.TimeoutExpired):
                main.wait(0.2)
        seconds = time.perf_counter() - started
    if main.returncode:
        raise subprocess.SubprocessError((folder / "output.txt").read_text())
    used = sum(processor_seconds.values())
    return {
        "seconds": seconds,
        "largest_process_gb": peak_bytes / 1e9,
        "driver_share": processor_seconds[main.pid] / used if used else 1,
        "idle_share": 1 - used / seconds / psutil.cpu_count(),
    }


def write_images(path: Path, count: int, side: int, channels: int) -> None:
    """Noisy copies of seven blocky patterns, split 70, 10 and 20."""
    rng, arrays = np.random.default_rng(0), {}
    patterns = rng.integers(64, size=(7, 4, 4, channels), dtype=np.uint8).repeat(side // 4, 1).repeat(side // 4, 2)
    for split, share in {"train": 0.7, "val": 0.1, "test": 0.2}.items():
        labels = rng.integers(7, size=round(share * count))
        noise = rng.integers(192, size=(len(labels), side, side, channels), dtype=np.uint8)
        arrays |= {f"{split}_images": patterns[labels] + noise, f"{split}_labels": labels}
    np.savez(path, **arrays)
