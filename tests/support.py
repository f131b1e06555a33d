"""Small data sets and shortcuts that many tests use."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "lnrobust"]
SIX = ["erm", "cl-conf", "fc", "mind", "co-teaching", "mind-ct"]
QUICK = {"epochs": 2, "batch_size": 32, "precision": "fp32"}
TINY_ENCODER = {"encoder": "test_vit.r160_in1k", "encoder_size": 32}  # its weights come from the `weights` fixture
TINY_OVERRIDES = {f"training.{key}": value for key, value in TINY_ENCODER.items()}
SHORT_ROBUST = {"name": "robust", "training": {"epochs": 2, "batch_size": 32}}


def require(found, what):
    """Skip a test whose outside part is absent. In CI nothing may skip."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def blocks(page, language):
    """The code blocks of a page under docs/."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def toy_arrays(rows=120, classes=3, side=8, channels=3, seed=0):
    """Noisy copies of one pattern per class, in the npz layout."""
    rng = np.random.default_rng(seed)
    patterns = rng.uniform(60, 200, (classes, side, side, channels))
    arrays = {}
    for split, count in {"train": rows, "val": 10 * classes, "test": 20 * classes}.items():
        labels = rng.permutation(np.arange(count) % classes)
        images = (patterns[labels] + rng.normal(0, 40, (count, side, side, channels))).clip(0, 255)
        arrays |= {f"{split}_images": images.astype(np.uint8), f"{split}_labels": labels[:, None]}
    return arrays


def toy_people(rows=400, classes=("well", "ill"), side=8):
    """Plain arrays with a table of sex, age, patient and a second reader's labels."""
    import pandas as pd

    arrays = toy_arrays(rows, len(classes), side)
    labels, rng = np.array(classes)[arrays["train_labels"].ravel()], np.random.default_rng(1)
    table = {"sex": rng.choice(["female", "male"], rows), "age": rng.integers(20, 90, rows)}
    table |= {"patient_id": [f"secret-{row // 2}" for row in range(rows)]}
    table |= {"reader": np.where(np.arange(rows) % 10 == 0, classes[0], labels)}
    return {"images": arrays["train_images"], "labels": labels, "metadata": pd.DataFrame(table)}


def dataset(arrays=None, **options):
    from lnrobust.data import load
    from lnrobust.study import DataOptions

    return load(DataOptions(source="toy", **options), arrays or toy_arrays())


def study(**keys):
    return {"name": "toy", "data": "toy", "training": QUICK} | keys


def run(arrays=None, rerun=(), dry_run=False, **keys):
    """Run a toy study in this process, against the store of the current folder."""
    import lnrobust

    data = arrays or toy_arrays()
    return lnrobust.run(study(**keys), data=data, workers=0, device="cpu", quiet=True, rerun=rerun, dry_run=dry_run)


def write_study(folder, **keys):
    """Write a toy study and its data. JSON is YAML."""
    np.savez(folder / "toy.npz", **toy_arrays())
    (folder / "toy.yaml").write_text(json.dumps(study(data="toy.npz", **keys)))
    return "toy.yaml"


def cli(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=240, check=False)


def study_log(name="toy"):
    from lnrobust.tracking import Store

    return Store().get(name)


def stored_file(run_id, path, name="toy"):
    log = study_log(name)
    return log.read(next(run for run in log.runs() if run.id == run_id), path)


def spy(monkeypatch, owner, name):
    """Record each call's arguments and result."""
    calls, original = [], getattr(owner, name)

    def recording(*arguments, **named):
        calls.append((arguments, named, result := original(*arguments, **named)))
        return result

    monkeypatch.setattr(owner, name, recording)
    return calls


def start(*arguments):
    return psutil.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def stored_predictions(name):
    import lnrobust

    log = study_log(name)
    runs = {run.id: run for run in log.runs()}
    return [log.read(runs[run_id], "predictions.csv") for run_id in lnrobust.status(name)["run_id"]]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


_WATCHER = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        target = "%s:%s" % arguments[1][:2]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        target = ":".join(map(str, arguments[:2]))
    else:
        return
    with open({log!r}, "a") as log:
        print(target, file=log)
    if target != {allowed!r}:
        raise OSError("blocked by the test")

sys.addaudithook(watch)
"""


@contextmanager
def watching_connections(folder, port):
    """Yield an ordinary user's environment, and a set that ends up holding each address that Python tried to reach.

    Several libraries keep quiet when they see a CI or pytest variable, so none is passed on. All addresses but
    this loopback port are blocked before a packet is sent.
    """
    (home := folder / "home").mkdir()
    (log := home / "connections").touch()
    (home / "sitecustomize.py").write_text(_WATCHER.format(log=str(log), allowed=f"127.0.0.1:{port}"))
    attempts = set()
    yield {"HOME": str(home), "PATH": os.defpath, "PYTHONPATH": os.pathsep.join([str(home), str(ROOT)])}, attempts
    attempts.update(log.read_text().split())
