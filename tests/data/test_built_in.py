import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import medmnist
import numpy as np
import pytest

from lnrobust.data import catalogue
from tests.data.samples import read, refusal, splits


@pytest.fixture
def host(shared, tmp_path, monkeypatch):
    """A loopback stand-in for MedMNIST's host, and an empty home folder."""
    content = (shared / "data/breastmnist.npz").read_bytes()
    state = SimpleNamespace(status=200, content=content, requests=[], folder=tmp_path / ".medmnist")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            self.send_response_only(state.status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(state.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        info = medmnist.INFO["breastmnist"]
        for suffix in ("", "_64"):
            monkeypatch.setitem(info, f"url{suffix}", f"http://127.0.0.1:{server.server_port}/breastmnist{suffix}.npz")
            monkeypatch.setitem(info, f"MD5{suffix}", info["MD5"])
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        server.shutdown()


def test_a_set_is_downloaded_once_even_by_readers_that_start_together(host, capsys):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(read, ["breastmnist", "BreastMNIST"])
    assert first.digest == second.digest == read("breastmnist").digest
    assert (first.classes, [len(split) for split in splits(first)]) == (("malignant", "normal, benign"), [546, 78, 156])
    assert host.requests == ["/breastmnist.npz"]
    assert [path.name for path in host.folder.iterdir()] == ["breastmnist.npz"]
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Downloading breastmnist.npz from http://127.0.0.1")


def test_a_terminal_gets_a_bar(host, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    read("breastmnist")
    assert "100%" in capsys.readouterr().err


def test_other_sizes_come_from_the_next_larger_file(host):
    assert read("breastmnist", size=32).train.images.shape == (32, 32, 1)
    assert host.requests == ["/breastmnist_64.npz"]


@pytest.mark.parametrize("fault", ["not found", "cut off", "wrong content"])
def test_a_failed_download_says_what_to_do_and_leaves_nothing(host, fault):
    host.status = 404 if fault == "not found" else 200
    host.content = host.content[:1000] if fault == "cut off" else host.content[::-1]
    message = refusal("breastmnist")
    assert "http://127.0.0.1" in message
    assert f"save it as {host.folder / 'breastmnist.npz'}" in message
    assert list(host.folder.iterdir()) == []


def test_a_file_that_is_not_the_official_one_is_refused_and_kept(host):
    read("breastmnist")
    (host.folder / "breastmnist.npz").write_bytes(b"mine")
    assert "not the official file" in refusal("breastmnist")
    assert (host.folder / "breastmnist.npz").read_bytes() == b"mine"


def test_digits_are_scaled_and_always_split_alike():
    data = read("digits")
    pixels = data.train.images.read()
    assert (pixels.shape, pixels.min(), pixels.max()) == ((1259, 8, 8, 1), 0, 255)
    assert np.ptp(np.bincount(data.test.labels)) <= 2
    assert data.digest == "ed6263419f5f25ab8e2df9a3"


def test_the_catalogue_credits_the_2d_sets():
    assert len(catalogue()) == 13
    assert "CC BY-NC 4.0" in catalogue()["dermamnist"]


def test_unknown_and_3d_names_are_refused():
    assert "Did you mean 'dermamnist'?" in refusal("dermmnist")
    assert "3D" in refusal("organmnist3d")
