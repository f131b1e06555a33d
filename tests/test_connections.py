"""Outside CI settings, the product connects only to the user's store, and for downloads that it announces."""

import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import TINY_ENCODER, watching_connections, write_study

EVERY_JOB = """
import lnrobust
from tests.support import SHORT_ROBUST, TINY_OVERRIDES

lnrobust.new("mine.yaml")
lnrobust.components()
changes = TINY_OVERRIDES | {"strategies": ["mind", SHORT_ROBUST], "detectors": ["confident-learning"]}
cells = lnrobust.run("toy.yaml", overrides=changes | {"save_models": True}, workers=1)
assert set(cells["cause"]) == {""}
open("cached", "w").close()
lnrobust.status(), lnrobust.report("toy"), lnrobust.predict(cells["run_id"][1], "toy.npz")
lnrobust.tune("toy.yaml", trials=2, workers=0, overrides={"strategies": ["gce"]})
lnrobust.audit("toy.npz", overrides=TINY_OVERRIDES), lnrobust.blind("toy.npz", sample=5)
"""


@pytest.fixture
def hub(weights_folder, workspace):
    """A loopback stand-in for the hub, which has the tiny encoder."""
    content, asked = (weights_folder / TINY_ENCODER["encoder"] / "model.safetensors").read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append((self.path, (workspace / "cached").exists()))
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port, asked
        server.shutdown()


def test_every_job_connects_only_for_the_one_announced_download(workspace, hub):
    port, asked = hub
    write_study(workspace, rates=[0.2])
    with watching_connections(workspace, port) as (environment, attempts):
        environment["HF_ENDPOINT"] = f"http://127.0.0.1:{port}"
        environment |= dict.fromkeys(["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"], str(10**10))  # "never"
        result = subprocess.run([sys.executable, "-c", EVERY_JOB], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert attempts == {f"127.0.0.1:{port}"}
    assert set(asked) == {(f"/timm/{TINY_ENCODER['encoder']}/resolve/main/model.safetensors", False)}
    assert result.stderr.count("Downloading the weights") == 1
