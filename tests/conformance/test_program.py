"""The conformance program's flags, and the results that it writes."""

import datetime
import json
import os
import platform
import signal
import subprocess

import pytest

from bench.compilers.places import BUILD

PROGRAM = BUILD / "litegpu-conformance"
CASES = [f"NEG f32[{size}] -> f32" for size in range(1, 7)]
WRONG = "NEG f32[4] -> f32 @invalid"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def conformance(*flags):
    return subprocess.run([PROGRAM, "--backend=vulkan", *flags], capture_output=True, text=True)


def test_a_file_of_cases_is_shared_out_as_the_catalog_is(tmp_path):
    (tmp_path / "cases").write_text("\n".join(CASES))
    listed = conformance("--cases=cases", "--every=3", "--first=1", "--list")
    assert listed.stdout.splitlines() == CASES[1::3]


def test_a_result_stands_by_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("LITEGPU_OPTIONS", "disable=textures")
    full_set = conformance("--list", "--seed=3").stdout.splitlines()
    cases = [*CASES, next(case for case in full_set if case.startswith("LOGICAL_NOT"))]
    (tmp_path / "cases").write_text("\n".join(cases))
    done = conformance("--cases=cases", "--seed=3", "--jobs=2", "--profile=v3d", "--json=r.json")
    assert done.returncode == 0 and "ran 7 of 7" in done.stdout

    result = json.loads((tmp_path / "r.json").read_text())
    assert [case["case"] for case in result["cases"]] == cases
    assert conformance("--version").stdout == f"litegpu {result['version']}\n"
    assert datetime.datetime.fromisoformat(result["date"]).tzinfo == datetime.UTC
    assert result["system"]["architecture"] == platform.machine()
    assert (result["seed"], result["flags"]["profile"]) == (3, "v3d")
    assert result["environment_options"] == "disable=textures"
    assert result["coverage"] == {
        "ran": 7,
        "selected": 7,
        "ran_of_full_set": len(set(cases) & set(full_set)),
        "full_set": len(full_set),
        "cut_short": None,
        "unfinished": [],
    }
    device, planned = result["device_info"], result["planned_for"]
    assert device["vendor_id"] and device["driver"] and device["features"]
    assert device["limits"]["int64"] and not planned["limits"]["int64"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_keeps_the_results_so_far(stop, tmp_path):
    (tmp_path / "cases").write_text("\n".join([WRONG, *CASES] * 20_000))
    command = [PROGRAM, "--backend=vulkan", "--cases=cases", "--jobs=2", "--json=r.json"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background jobs ignore SIGINT.
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith("FAILED")
        os.killpg(process.pid, stop)
        assert "Cut short: a signal" in process.stdout.read()
    assert process.returncode == 128 + stop
    result = json.loads((tmp_path / "r.json").read_text())
    assert 0 < len(result["cases"]) == result["coverage"]["ran"] < result["coverage"]["selected"]
    assert {case["case"] for case in result["cases"] if case["result"] == "failed"} == {WRONG}


def write_result(path, driver, **verdicts):
    cases = [{"case": case, "result": result, "message": ""} for case, result in verdicts.items()]
    path.write_text(json.dumps({"device_info": {"driver": driver, "name": "x"}, "cases": cases}))


def test_comparison(tmp_path):
    write_result(tmp_path / "old", "1", a="passed", b="failed", c="passed", d="failed")
    write_result(tmp_path / "new", "2", a="failed", b="passed", c="passed", e="failed", f="passed")
    done = conformance("--compare", "old", "new")
    assert done.returncode == 1
    assert done.stdout.split("\n\n") == [
        'device_info.driver: "1" -> "2"',
        "failed -> not run (1):\n  d",
        "failed -> passed (1):\n  b",
        "not run -> failed (1):\n  e",
        "passed -> failed (1):\n  a",
        "Cases in both: 3, of which changed: 2. Only in the old: 1. Only in the new: 2.\n",
    ]
    assert conformance("--compare", "new", "new").returncode == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--jobs=0"], "--jobs needs a whole number"),
        (["--deadline=soon"], "--deadline needs a whole number"),
        (["--json=absent/r.json"], "cannot write 'absent/r.json'"),
        (["--compare", "other"], "two files"),
        (["--compare", "absent", "other"], "cannot read 'absent'"),
        (["--compare", "other", "other"], "'other' is not a result"),
    ],
)
def test_bad_flags_are_refused_before_any_case_runs(flags, cause, tmp_path):
    (tmp_path / "other").write_text('{"cases": [1]}')
    done = conformance(*flags)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
