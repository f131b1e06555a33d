"""Time the reader on HAM10000: cold against a one-process torchvision loader, warm, and at ten times the images.

    python benchmarks/loading.py path/to/HAM10000_metadata.csv

Every measurement runs in a new process, with the files in the system's page cache. `seconds` leaves out the imports
on both sides, and `process` includes them.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

Measurement = dict[str, float]


def image_paths(table: Path) -> list[Path]:
    by_id = {path.stem: path for path in table.parent.rglob("*.jpg")}
    return [by_id[image_id] for image_id in pd.read_csv(table)["image_id"]]


def lnrobust_loader(table: Path, size: int) -> Callable[[], int]:
    from lnrobust.data import load
    from lnrobust.study import DataOptions

    def run() -> int:
        data = load(DataOptions(source=str(table), size=size))
        return len(data.train) + len(data.val) + len(data.test)

    return run


def torchvision_loader(table: Path, size: int) -> Callable[[], int]:
    import torch
    from torchvision import transforms
    from torchvision.datasets.folder import default_loader

    # Bytes and not floats, as in the cache: that is the quicker way for torchvision too.
    transform = transforms.Compose([transforms.Resize((size, size)), transforms.PILToTensor()])

    class Lesions(torch.utils.data.Dataset):
        def __init__(self) -> None:
            self.paths = image_paths(table)

        def __len__(self) -> int:
            return len(self.paths)

        def __getitem__(self, row: int) -> torch.Tensor:
            return transform(default_loader(str(self.paths[row])))

    return lambda: sum(len(batch) for batch in torch.utils.data.DataLoader(Lesions(), batch_size=256))


LOADERS = {"lnrobust": lnrobust_loader, "torchvision": torchvision_loader}


def measure_here(loader: str, table: Path, size: int) -> Measurement:
    run = LOADERS[loader](table, size)
    start = time.perf_counter()
    images = run()
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"images": images, "seconds": seconds, "peak_mb": peak / 1e6}


def measure(loader: str, table: Path, size: int, cache: Path, cold: bool) -> Measurement:
    if cold:
        shutil.rmtree(cache, ignore_errors=True)
    command = [sys.executable, __file__, str(table), "--size", str(size), "--only", loader]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"LNROBUST_CACHE": str(cache)}, capture_output=True, check=True)
    return json.loads(done.stdout) | {"process": time.perf_counter() - start}


def multiply(table: Path, folder: Path, times: int) -> Path:
    """Copy the set with a different quantisation table each time, since the cache stores equal images once."""
    rows, copies = pd.read_csv(table), []
    folder.mkdir()
    for path in image_paths(table):
        content = bytearray(path.read_bytes())
        first_step = content.index(b"\xff\xdb") + 5
        for copy in range(times):
            (folder / f"{path.stem}_{copy}.jpg").write_bytes(content)
            content[first_step] += 1
    for copy in range(times):
        copies.append(rows.assign(image_id=rows["image_id"] + f"_{copy}", lesion_id=rows["lesion_id"] + f"_{copy}"))
    pd.concat(copies).to_csv(folder / table.name, index=False)
    return folder / table.name


def compare(table: Path, size: int, repeats: int, scratch: Path) -> pd.DataFrame:
    larger = multiply(table, scratch / "larger", times=10)
    cases = {
        "torchvision": ("torchvision", table, True),
        "cold": ("lnrobust", table, True),
        "warm": ("lnrobust", table, False),
        "cold, ten times": ("lnrobust", larger, True),
        "warm, ten times": ("lnrobust", larger, False),
    }
    runs = [
        {"case": name} | measure(loader, source, size, scratch / "cache", cold)
        for _ in range(repeats)
        for name, (loader, source, cold) in cases.items()
    ]
    return pd.DataFrame(runs).groupby("case", sort=False).median()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="HAM10000_metadata.csv, with the images under its folder")
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=LOADERS, help="measure one loader once, in this process")
    arguments = parser.parse_args()
    if arguments.only:
        print(json.dumps(measure_here(arguments.only, arguments.table, arguments.size)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        medians = compare(arguments.table, arguments.size, arguments.repeats, Path(scratch))
    seconds = medians["seconds"]
    print(medians.round(2).to_string())
    print(f"Cold: {seconds['torchvision'] / seconds['cold']:.2f} times as fast as torchvision (target: 2 or more)")
    print(f"Warm: {seconds['warm']:.2f} s (target: under 1 s)")
    print(
        f"Ten times the images: {seconds['cold, ten times'] / seconds['cold']:.1f} times as long (target: 10 or less)"
    )


if __name__ == "__main__":
    main()
