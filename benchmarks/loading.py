"""Time the reader on HAM10000: cold against a one-process torchvision loader, warm, and at ten times the images.

    python benchmarks/loading.py path/to/HAM10000_metadata.csv --larger path/to/scratch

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
    os.sync()  # so that no run pays for the writes of the one before
    command = [sys.executable, __file__, str(table), "--size", str(size), "--only", loader]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"LNROBUST_CACHE": str(cache)}, capture_output=True, check=True)
    return json.loads(done.stdout) | {"process": time.perf_counter() - start}


def multiply(table: Path, larger: Path, times: int) -> None:
    """Copy the set with a different quantisation table each time, since the cache stores equal images once."""
    larger.parent.mkdir(parents=True, exist_ok=True)
    for path in image_paths(table):
        content = bytearray(path.read_bytes())
        first_step = content.index(b"\xff\xdb") + 5
        for copy in range(times):
            larger.with_name(f"{path.stem}_{copy}.jpg").write_bytes(content)
            content[first_step] += 1
    rows = pd.read_csv(table)
    copies = (
        rows.assign(**{key: rows[key] + f"_{copy}" for key in ("image_id", "lesion_id")}) for copy in range(times)
    )
    pd.concat(copies).to_csv(larger, index=False)


def medians(cases: dict[str, tuple[str, bool]], table: Path, size: int, repeats: int, cache: Path) -> pd.DataFrame:
    """Run the cases, each a loader and whether it starts cold, in turns."""
    runs = [
        {"case": name} | measure(loader, table, size, cache, cold)
        for _ in range(repeats)
        for name, (loader, cold) in cases.items()
    ]
    return pd.DataFrame(runs).groupby("case", sort=False).median()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="HAM10000_metadata.csv, with the images under its folder")
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--larger", type=Path, help="a folder for ten copies of the set, which are made if absent")
    parser.add_argument("--only", choices=LOADERS, help="measure one loader once, in this process")
    arguments = parser.parse_args()
    if arguments.only:
        print(json.dumps(measure_here(arguments.only, arguments.table, arguments.size)))
        return
    table, size = arguments.table, arguments.size
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch) / "cache"
        cases = {"torchvision": ("torchvision", True), "cold": ("lnrobust", True), "warm": ("lnrobust", False)}
        results = medians(cases, table, size, arguments.repeats, cache)
        if arguments.larger:
            larger = arguments.larger / table.name
            if not larger.exists():
                multiply(table, larger, times=10)
            results = pd.concat([results, medians({"cold, ten times": ("lnrobust", True)}, larger, size, 1, cache)])
    times = results[["seconds", "process"]]
    print(results.join((times / times.loc["cold"]).add_suffix("_over_cold")).round(2).to_string())


if __name__ == "__main__":
    main()
