import os
import subprocess
import sys
import time

import numpy as np

from litegpu.model_builder import ModelBuilder
from support import ROOT, assert_right, on_device, python

SCRIPT = """
import sys, support
content = support.small_convnet()
support.assert_right(content, support.on_device(content, sys.argv[1], cache_dir=sys.argv[2]))
"""


def use(backend, folder):
    """One program, since a process saves only as many of PoCL's as it has time for."""
    model = ModelBuilder()
    content = model.build(model.op("ABS", model.input([40])))
    assert_right(content, on_device(content, backend, cache_dir=str(folder)))


def test_entries_are_reused_and_replaced_when_damaged(backend, tmp_path):
    use(backend, tmp_path)
    entries = list((tmp_path / "programs").iterdir())
    assert entries and all(p.stat().st_mode & 0o022 == 0 for p in [tmp_path / "programs", *entries])
    written = [entry.stat().st_ino for entry in entries]
    use(backend, tmp_path)
    assert [entry.stat().st_ino for entry in entries] == written

    for damage in (
        lambda b: b[: len(b) // 2],
        lambda b: b[:40] + np.random.default_rng(0).bytes(len(b)),
    ):
        damaged = [damage(entry.read_bytes()) for entry in entries]
        for entry, content in zip(entries, damaged, strict=True):
            entry.write_bytes(content)
        use(backend, tmp_path)
        assert not set(damaged) & {entry.read_bytes() for entry in entries}


def test_eight_processes_share_an_empty_cache_and_some_are_killed(backend, tmp_path):
    command = [sys.executable, "-c", SCRIPT, backend, tmp_path]
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'python'}:{ROOT / 'tests/host'}"}
    processes = [subprocess.Popen(command, env=environment) for _ in range(8)]
    while not list(tmp_path.glob("programs/*")) and processes[-1].poll() is None:
        time.sleep(0.001)
    for process in processes[:4]:
        process.kill()
    assert [process.wait() for process in processes][4:] == [0] * 4
    use(backend, tmp_path)


def test_an_unusable_folder_costs_nothing_else(backend, tmp_path):
    (tmp_path / "file").touch()
    use(backend, tmp_path / "file" / "below")
    use(backend, "/proc/litegpu")


def test_a_full_disk_and_no_home_cost_nothing_else(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert python("-B", "-c", full + SCRIPT, "vulkan", tmp_path).returncode == 0
    assert not list(tmp_path.glob("programs/*"))
    assert python("-c", SCRIPT, "vulkan", "~/cache", HOME="", XDG_CACHE_HOME="").returncode == 0
