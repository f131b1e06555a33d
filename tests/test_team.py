"""The team's server: the Compose file, and its own command against a real PostgreSQL."""

import json
import os
import subprocess
import tomllib

import pandas as pd
import pytest
import requests
from mlflow import MlflowClient

import lnrobust
from lnrobust import InputError
from lnrobust.tracking import StudyLog, outbox
from tests.servers import SECRETS, compose_config, team_server
from tests.support import (
    COMMAND,
    ROOT,
    blocks,
    free_port,
    run,
    study,
    study_log,
    toy_arrays,
    watching_connections,
    write_study,
)

pytestmark = [pytest.mark.usefixtures("workspace"), pytest.mark.xdist_group("team")]

PASSWORD = SECRETS["MLFLOW_ADMIN_PASSWORD"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with team_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", running.url)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    return running


def test_the_file_is_valid_private_and_at_the_clients_version():
    config = json.loads(compose_config(SECRETS).stdout)
    services = config["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    assert all(each["healthcheck"] and each["volumes"][0]["source"] in config["volumes"] for each in services.values())
    assert services["mlflow"]["environment"]["MLFLOW_DISABLE_TELEMETRY"] == "true"
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (ours,) = (each.removeprefix("mlflow") for each in needs if each.startswith("mlflow"))
    assert f'"mlflow[auth]{ours}"' in services["mlflow"]["build"]["dockerfile_inline"]


def test_the_guides_commands_make_each_secret(workspace):
    subprocess.run(["bash", "-ec", blocks("team.md", "sh")[0].partition("docker compose")[0]], check=True)
    made = dict(line.split("=") for line in (workspace / ".env").read_text().split())
    assert len(set(made.values())) == len(SECRETS)
    assert compose_config(made).returncode == 0


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    result = compose_config(SECRETS | {name: ""})
    assert result.returncode != 0
    assert name in result.stderr


def test_a_request_with_no_login_is_refused(running):
    for path in ("", "api/2.0/mlflow/experiments/get?experiment_id=0", "api/2.0/mlflow-artifacts/artifacts"):
        assert requests.get(f"{running.url}/{path}", timeout=30).status_code == 401


def test_run_report_and_tune_go_through_it_and_leak_no_password(server, workspace, monkeypatch, capfd):
    monkeypatch.delenv("MLFLOW_TRACKING_USERNAME")
    monkeypatch.delenv("MLFLOW_TRACKING_PASSWORD")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url.replace("//", f"//admin:{PASSWORD}@"))
    settings = {"strategies": ["gce", "fc"], "rates": [0.2], "name": "through"}
    first = lnrobust.run(study(**settings), data=toy_arrays(), workers=0)
    assert list(run(**settings)["run_id"]) == list(first["run_id"])
    remote = lnrobust.report("through")
    assert remote.page.read_bytes() in [path.read_bytes() for path in server.folder.rglob("report.html")]
    tuned = [lnrobust.tune(study(**settings), data=toy_arrays(), trials=count, workers=0) for count in (1, 2)]
    assert list(tuned[1].trials["trial"]) == [0, 1, 0, 1]
    assert "2 trials to do, 2 done" in (said := capfd.readouterr().err)

    files = [path for folder in (workspace, server.folder) for path in folder.rglob("*") if path.is_file()]
    logged = str([run.to_dictionary() for run in MlflowClient().search_runs([study_log("through")._id])])
    for secret in SECRETS.values():
        assert secret not in said + logged
        assert not [path for path in files if secret.encode() in path.read_bytes()]

    next(server.folder.glob(f"**/{first['run_id'][1]}/**/predictions.csv")).unlink()
    assert "gone from the store" in lnrobust.report("through").tables["unfinished"]["cause"].iloc[0]
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    run(**settings)
    local = lnrobust.report("through")
    pd.testing.assert_frame_equal(local.detectors, remote.detectors)
    assert list(local.results["auc"]) == list(remote.results["auc"])


def test_a_colleague_made_as_the_docs_say_adds_to_a_study(server, monkeypatch):
    run(name="together")
    command = blocks("team.md", "sh")[1]
    subprocess.run(["bash", "-ec", command], check=True, capture_output=True)
    login = json.loads(command.split("'")[1])
    for key, value in login.items():
        monkeypatch.setenv(f"MLFLOW_TRACKING_{key.upper()}", value)
    assert list(run(name="together", seeds=[0, 1])["status"]) == ["done"] * 2
    assert "could not be logged" not in str(lnrobust.report("together").warnings)


def test_a_command_that_uses_the_server_connects_to_nothing_else(server, workspace):
    with watching_connections(workspace, server.port) as (environment, attempts):
        environment |= {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_TRACKING")}
        command = [*COMMAND, "run", write_study(workspace, name="watched", save_models=True), "--workers", "0"]
        subprocess.run(command, env=environment, check=True)
    assert attempts == {f"127.0.0.1:{server.port}"}


@pytest.mark.parametrize("job", [lnrobust.run, lnrobust.tune])
def test_a_wrong_password_is_named_before_the_data_is_even_read(server, monkeypatch, job):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "not-the-password")
    with pytest.raises(InputError, match="refused the login") as refusal:
        job(study(data="no-such-file.npz"), workers=0)
    assert "not-the-password" not in str(refusal.value)


@pytest.mark.parametrize("password", ["hunter2", "hunter2@x", "hunter2/x", "hunter2#x"])
def test_a_server_that_does_not_answer_is_named_without_its_password(password):
    with pytest.raises(InputError, match=r"(answers at|login for) http://127\.0\.0\.1:\d+[. ]") as refusal:
        lnrobust.status(tracking_uri=f"http://me:{password}@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(refusal.value)


def after_cell(monkeypatch, actions):
    """Do something to the server as the cell of each seed starts to be logged."""
    send = outbox.Outbox.send

    def sending(self, entry):
        actions.get(int(entry.params["seed"]), lambda: None)()
        send(self, entry)

    monkeypatch.setattr(outbox.Outbox, "send", sending)


def test_results_wait_for_a_server_that_went_away_and_are_logged_once(server, monkeypatch):
    after_cell(monkeypatch, {1: server.stop})
    with pytest.raises(InputError, match="holds 3 results"):
        run(name="outage", seeds=[0, 1, 2, 3])
    server.start()
    monkeypatch.setattr("lnrobust.runner.jobs.fit", None)  # nothing may be trained again
    assert list(run(name="outage", seeds=[0, 1, 2, 3])["status"]) == ["done"] * 4
    assert [each.finished for each in study_log("outage").runs()] == [True] * 4
    assert len(lnrobust.report("outage").results) == 4


@pytest.mark.parametrize("arrived", [False, True])
def test_a_cell_whose_logging_broke_off_is_logged_once_when_the_server_is_back(server, monkeypatch, arrived):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", 0)
    finish, calls, seen, name = MlflowClient.set_terminated, [], [], f"broken-{arrived}"

    def finishing(client, *arguments):
        calls.append(arguments)
        if len(calls) != 2 or arrived:  # the first is the overview's
            finish(client, *arguments)
        if len(calls) == 2:
            raise requests.ConnectionError

    monkeypatch.setattr(MlflowClient, "set_terminated", finishing)
    after_cell(monkeypatch, {1: lambda: seen.extend(StudyLog.runs(study_log(name)))})
    assert list(run(name=name, seeds=[0, 1])["status"]) == ["done"] * 2
    assert [each.finished for each in seen] == [True]
    assert [each.finished for each in study_log(name).runs()] == [True] * 2
