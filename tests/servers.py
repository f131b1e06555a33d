"""The team's server as docker-compose.yml describes it, and a Dask cluster, as real processes on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support import ROOT, answers, free_port, kill_tree, require, wait_until

SECRETS = {name: secrets.token_hex(12) for name in ("POSTGRES_PASSWORD", "MLFLOW_ADMIN_PASSWORD", "MLFLOW_SECRET_KEY")}


def program(name):
    return require(shutil.which(name), f"{name} on the PATH")


def compose_config(variables):
    """Have Compose check the file and fill it in, from these variables alone."""
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, check=False)


def launch(command, log, **options):
    with log.open("a") as output:
        return psutil.Popen(command, stdout=output, stderr=output, **options)


@contextmanager
def postgres(environment):
    """Yield its port. It refuses to run as root."""
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        if user:
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(environment["POSTGRES_PASSWORD"])
        options = {"cwd": folder, "check": True, "capture_output": True, **user}
        login = ["-U", environment["POSTGRES_USER"], "--pwfile=password", "--auth=scram-sha-256"]
        subprocess.run([program("initdb"), "-D", "data", "--no-sync", "-E", "UTF8", "--locale=C", *login], **options)
        create = f"CREATE DATABASE {environment['POSTGRES_DB']}\n".encode()
        subprocess.run([program("postgres"), "--single", "-F", "-D", "data", "postgres"], input=create, **options)
        command = [program("postgres"), "-F", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        process = launch(command, folder / "log", cwd=folder, **user)
        try:
            wait_until(lambda: answers(port))
            yield port
        finally:
            kill_tree(process)


class TeamServer:
    """Only what a container would supply is replaced: addresses, and the place of the mounted file."""

    def __init__(self, config, database_port, folder):
        self.service, self.folder, self.port = config["services"]["mlflow"], folder, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", folder / "log"
        (mounted,) = self.service["configs"]
        assert mounted["target"] == self.service["environment"]["MLFLOW_AUTH_CONFIG_PATH"]
        (folder / "login.ini").write_text(config["configs"][mounted["source"]]["content"])
        self.environment = self.service["environment"] | {
            "PATH": str(Path(sys.executable).parent),
            "MLFLOW_AUTH_CONFIG_PATH": str(folder / "login.ini"),
            "MLFLOW_HOST": "127.0.0.1",
            "MLFLOW_PORT": str(self.port),
            "MLFLOW_WORKERS": "1",
            "PGHOST": "127.0.0.1",
            "PGPORT": str(database_port),
        }

    def start(self):
        self.process = launch(self.service["command"], self.log, cwd=self.folder, env=self.environment)
        wait_until(lambda: answers(self.port) or self.process.poll() is not None)
        check = subprocess.run(self.service["healthcheck"]["test"][1:], env=self.environment, check=False)
        assert check.returncode == 0, self.log.read_text()

    def stop(self):
        kill_tree(self.process)


@contextmanager
def team_server(folder):
    config = json.loads(compose_config(SECRETS).stdout)
    with postgres(config["services"]["database"]["environment"]) as port:
        server = TeamServer(config, port, folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()


class DaskCluster:
    """Each worker has a folder and a cache of its own, and knows of no store and no weights."""

    def __init__(self, folder, protocol="tcp"):
        self.folder, self.port, self.workers, self.protocol = folder, free_port(), [], protocol
        self.address = f"{protocol}://127.0.0.1:{self.port}"
        self.scheduler = self._start("scheduler", ["scheduler", "--port", str(self.port)])

    def add_worker(self):
        command = ["worker", self.address, "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
        self.workers.append(self._start(f"worker-{len(self.workers)}", command))

    def __enter__(self):
        wait_until(lambda: answers(self.port))
        return self

    def __exit__(self, *_):
        for process in [*self.workers, self.scheduler]:
            kill_tree(process)

    def _start(self, name, command):
        (own := self.folder / name).mkdir()
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("LNROBUST", "MLFLOW"))}
        environment |= {
            "LNROBUST_CACHE": str(own / "cache"),
            "HF_HUB_OFFLINE": "1",
            "DASK_TEMPORARY_DIRECTORY": str(own),
        }
        loopback = ["--host", "127.0.0.1", "--protocol", self.protocol, "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *command, *loopback, "--no-dashboard"]
        return launch(command, own / "log", cwd=own, env=environment)
