"""Input past a stated limit is refused, by a process whose memory and processor time are capped."""

import io
import resource
import struct
import subprocess
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy
from PIL import Image

from lnrobust import InputError
from lnrobust.study.parsing import parse_yaml
from tests.support import COMMAND

pytestmark = pytest.mark.usefixtures("workspace")

TEN = list(range(10))


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, preexec_fn=cap, check=False)
    assert (result.returncode, result.stderr[:7]) == (2, "error: "), result.stderr
    return result.stderr


def chain(first, link, count):
    return f"k0: &a0 {first}\n" + "".join(f"k{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}\n" for n in range(count))


STUDIES = {
    "nested": ("x: " + "[" * 100_000, "more than 32 levels"),
    "nested by aliases": (chain("[1]", "[*]", 40), "more than 32 levels"),
    "its own alias": ("training: &a {augment: *a}", "more than 32 levels"),
    "aliases": (chain("[1]", "[*, *, *, *, *, *, *, *, *]", 20), "with its aliases written out"),
    "merges": (chain("{a: 1}", "{<<: [*, *, *, *, *, *, *, *]}", 14), "with its aliases written out"),
    "long": ("#" * 3_000_000, "longer than the limit of 2,000,000"),
    "sweeps": (f"training: { ({f'k{n}': {'sweep': TEN} for n in range(12)}) }", "1,000,000,000,000 entries"),
    "cells": (f"seeds: &a {list(range(1000))}\nstrategies: {['erm'] * 1000}", "1,000,000 cells"),
}


@pytest.mark.parametrize("case", STUDIES)
def test_a_study_file_past_a_limit(workspace, case):
    text, cause = STUDIES[case]
    (workspace / "study.yaml").write_text(f"name: s\ndata: digits\n{text}")
    assert cause in refusal("run", "study.yaml")


def test_ordinary_aliases_and_the_deepest_nesting_pass():
    assert parse_yaml("a: &r {epochs: 2}\nb: {<<: *r, keep: last}", "")["b"] == {"epochs": 2, "keep": "last"}
    assert str(parse_yaml("[" * 32 + "]" * 32, "")).count("[") == 32
    with pytest.raises(InputError, match="32 levels"):
        parse_yaml("[" * 33 + "]" * 33, "")


def test_a_size_past_the_limit():
    assert "the limit is 8,192 px a side" in refusal("audit", "digits", "--set", "data.size=30000")


def test_an_array_that_claims_huge_images(workspace):
    np.savez("huge.npz", labels=np.arange(20) % 2)
    with zipfile.ZipFile("huge.npz", "a") as archive, archive.open("images.npy", "w") as file:
        npy.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (20, 90_000, 90_000)})
    assert "the limit is 175,000,000" in refusal("audit", "huge.npz", "--set", "data.size=32")


def test_a_file_that_claims_to_be_huge(workspace):
    Image.new("L", (8, 8)).save(small := io.BytesIO(), "BMP")
    for name in "ab":
        (workspace / "images" / name).mkdir(parents=True)
        content = small.getvalue()
        (workspace / "images" / name / "1.bmp").write_bytes(
            content[:18] + struct.pack("<2i", 90_000, 90_000) + content[26:]
        )
    assert "exceeds limit" in refusal("audit", "images")
