"""The command line as real processes: output, exit status, signals and concurrency."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import lnrobust
from lnrobust.runner.local import Processes, default_workers
from lnrobust.runner.pool import Pool
from lnrobust.runner.work import Failure
from tests.support import COMMAND, QUICK, cli, gone, start, stored_predictions, study_log, wait_until, write_study

GRID = {"strategies": ["erm", "mind"], "rates": [0.2], "seeds": list(range(5)), "training": QUICK | {"epochs": 12}}


def test_a_run_prints_plain_lines_then_the_table_and_leaves_no_litter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = write_study(tmp_path, strategies=["erm", "mind-ct"], rates=[0.2])
    assert "2 cells, 2 to do, 0 done" in cli("run", study, "--dry-run").stderr
    assert not (tmp_path / "mlruns").exists()
    result = cli("run", study, "--workers", "1")
    assert result.returncode == 0
    lines = result.stderr.splitlines()
    assert len(lines) == 5, lines
    assert "only 8 steps" in lines[1]
    assert all(re.fullmatch(r"\[\d/2\] .*: balanced accuracy [\d.]+ in .* left\)", line) for line in lines[3:])
    assert "mind-ct" in result.stdout
    assert result.stdout.splitlines()[-1] == f"Report: {tmp_path / 'reports' / 'toy' / 'report.html'}"
    assert {path.name for path in tmp_path.iterdir()} == {"toy.yaml", "toy.npz", "mlruns", "reports", "cache"}
    assert "2 cells, 2 done, 0 failed, 0 missing" in cli("status", study).stdout


def test_a_terminal_gets_live_progress_with_the_time_left(workspace):
    reader, writer = pty.openpty()
    command = [*COMMAND, "run", write_study(workspace, **GRID), "--workers", "0"]
    process = subprocess.Popen(command, stdout=writer, stderr=writer, env=os.environ | {"TERM": "xterm"})
    os.close(writer)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(reader, 65536):
            shown += chunk
    os.close(reader)
    assert process.wait() == 0
    assert re.search(rb"\d+/10 cells, about \d:\d\d:\d\d left", shown)


def test_exit_status_tells_failed_cells_from_bad_input(workspace):
    study = write_study(workspace, strategies=["erm", {"name": "fc", "training": {"learning_rate": 1e30}}])
    failed, refused = cli("run", study, "--workers", "0"), cli("run", study, "--set", "training.epoch=1")
    assert (failed.returncode, refused.returncode) == (1, 2)
    assert "training diverged" in failed.stdout
    assert refused.stderr.startswith("error: toy.yaml: training: unknown key 'epoch'. Did you mean 'epochs'?")
    assert "training diverged" in cli("status").stdout


def test_list_shows_every_kind_with_its_options():
    shown = cli("list").stdout
    assert all(word in shown for word in ("dermamnist", "instance", "densenet-121", "agreement: 0.1", "loss-gmm"))


def test_reading_commands_load_no_torch(workspace):
    lnrobust.run(write_study(workspace, strategies=["erm", "fc"], rates=[0, 0.2]), workers=0, quiet=True)
    for arguments in (["--help"], ["status"], ["report", "toy"]):
        command = [sys.executable, "-X", "importtime", "-m", "lnrobust", *arguments]
        imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert re.search(r"\| +typer$", imported, re.MULTILINE)
        assert not re.search(r"\| +(torch|pytorch_lightning)$", imported, re.MULTILINE)
        assert arguments[0] == "report" or not re.search(r"\| +mlflow$", imported, re.MULTILINE)


def test_training_needs_no_mlflow():
    code = "import sys; sys.modules['mlflow'] = None; import lnrobust.runner.jobs"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_after_each_signal_the_same_command_finishes_with_the_same_numbers(workspace):
    study = write_study(workspace, **GRID)
    for number, status in {signal.SIGINT: 130, signal.SIGTERM: 143, signal.SIGKILL: -9}.items():
        process = start("run", study, "--workers", "1")
        next(line for line in process.stderr if line.startswith("[1/"))
        children = process.children(recursive=True)
        for each in [process, *children] if number == signal.SIGINT else [process]:  # Ctrl-C reaches the whole group
            each.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
        wait_until(lambda children=children: all(map(gone, children)), 20)
    assert "missing" in set(lnrobust.status("toy")["status"])
    lnrobust.run(study, workers=0, quiet=True)
    lnrobust.run(study, workers=0, quiet=True, overrides={"name": "undisturbed"})
    assert [run.finished for run in study_log().runs()] == [True] * 10
    assert stored_predictions("toy") == stored_predictions("undisturbed")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_inside_lightning_is_not_taken_for_success_or_failure(workspace, number):
    (workspace / "signalling.py").write_text(
        "import os\nfrom lnrobust.strategies import ERM\n"
        f"class Stop(ERM):\n    def on_train_epoch_start(self):\n        os.kill(os.getpid(), {int(number)})\n"
    )
    result = cli("run", write_study(workspace, strategies=["signalling:Stop"]), "--workers", "0")
    assert result.returncode == 128 + number
    assert list(lnrobust.status("toy")["status"]) == ["missing"]


def test_two_commands_on_a_new_store_share_the_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = write_study(tmp_path, **GRID)
    both = [start("run", study, "--workers", "0") for _ in range(2)]
    logs = [process.communicate()[1] for process in both]
    assert [process.returncode for process in both] == [0, 0], logs
    runs = study_log().runs()
    assert len(runs) == len({run.cell.key for run in runs if run.finished}) == 10


def test_a_killed_worker_costs_only_its_own_job(tmp_path):
    def die_once(_):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "second try"

    results = []
    with Pool(Processes(1, "cpu")) as pool:
        pool.workers.fit(1, 1)
        pool.submit(die_once, results.append)
        pool.submit(lambda _: os.kill(os.getpid(), signal.SIGKILL), results.append)
        pool.submit(lambda device: device, results.append)
        while not pool.idle:
            pool.step(1)
    assert results[::2] == ["second try", "cpu"]
    assert isinstance(results[1], Failure)
    assert "died twice" in results[1].cause


def test_workers_fit_the_cores_that_the_process_may_use_and_share_cards(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Memory", (), {"available": 1e12}))
    process, cards = psutil.Process(), ["cuda:0", "cuda:1"]
    allowed = process.cpu_affinity()
    process.cpu_affinity(allowed[:1])
    try:
        assert default_workers(["cpu"], 1, 28 * 28) == 1
    finally:
        process.cpu_affinity(allowed)
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    assert [default_workers(["cpu"], 4, 784), default_workers(cards, 1, 784), default_workers(cards, 1, 224**2)] == [
        16,
        8,
        2,
    ]
