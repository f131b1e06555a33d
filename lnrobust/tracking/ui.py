"""MLflow's own web interface on an embedded store."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from lnrobust.errors import InputError
from lnrobust.tracking import embedded

HOST = "127.0.0.1"


def serve(database: Path, port: int, announce: Callable[[str], None]) -> None:
    """Serve on loopback until interrupted. `announce` gets the address once it answers."""
    if _answers(port):
        raise InputError(f"port {port} is in use. Choose another with --port.")
    embedded.follow_move(database)
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", embedded.sqlite_uri(database), "--uvicorn-opts", "--log-level error"]
    command += ["--no-serve-artifacts", "--default-artifact-root", embedded.artifact_root(database).as_uri()]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}
    # The server prints tracebacks for harmless requests from its own pages, so its output shows only if it fails.
    with tempfile.TemporaryFile("w+") as output:
        server = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.1)
            if server.poll() is None:
                announce(f"http://{HOST}:{port}")
            if server.wait() > 0:
                output.seek(0)
                raise InputError(f"the MLflow server stopped:\n{''.join(output.readlines()[-10:])}")
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    process.kill()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
