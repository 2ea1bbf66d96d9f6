import concurrent.futures
import json

import pytest

from litegpu.model_builder import ModelBuilder
from support import assert_right, dispatches, on_device, python


def negation(size=4096):
    model = ModelBuilder()
    return model.build(model.op("NEG", model.input([size])))


def search(content, backend, folder, seconds="30"):
    runner = on_device(
        content, backend, cache_dir=str(folder), tuning="search", tuning_seconds=seconds
    )
    assert_right(content, runner)
    return runner


def results(folder):
    return json.loads((folder / "tuning.json").read_text())["devices"][0]["results"]


def choice(content, folder, **options):
    runner = on_device(content, "vulkan", cache_dir=str(folder), **options)
    assert_right(content, runner)
    return dispatches(runner)[0]["choice"]


def test_a_search_is_stored_and_not_repeated(backend, tmp_path):
    search(negation(), backend, tmp_path)
    (result,) = results(tmp_path)
    assert result["finished"] and result["problem"] == "map"
    search(negation(), backend, tmp_path)
    assert results(tmp_path) == [result]


def test_an_unfinished_search_goes_on_and_stored_results_are_used(tmp_path):
    search(negation(), "vulkan", tmp_path)
    stored = json.loads((tmp_path / "tuning.json").read_text())
    (result,) = stored["devices"][0]["results"]
    plain = choice(negation(), tmp_path, tuning="off")
    for threads, used in [(33, False), (1, True)]:
        result |= {"parameters": {"specialize": 1, "threads": threads, "width": 1}}
        result |= {"finished": False}
        (tmp_path / "tuning.json").write_text(json.dumps(stored))
        for size in (4096, 5000):
            assert choice(negation(size), tmp_path) == (
                "map specialize=1 threads=1 width=1" if used else plain
            )
    assert choice(negation(), tmp_path, tuning="off") == plain
    search(negation(), "vulkan", tmp_path)
    assert results(tmp_path)[0]["finished"]


def test_overlapping_runs_merge(tmp_path):
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda size: search(negation(size), "vulkan", tmp_path), [64, 640, 6400]))
    assert len(results(tmp_path)) == 3


@pytest.mark.parametrize("text", ['{"format": 1, "devi', '{"format": 99, "devices": []}'])
def test_a_damaged_file_is_reported_and_kept(tmp_path, capfd, text):
    (tmp_path / "tuning.json").write_text(text)
    search(negation(), "vulkan", tmp_path)
    assert capfd.readouterr().err.count("tuning.json") == 1
    assert (tmp_path / "tuning.json").read_text() == text


def test_the_command_tunes_exports_and_imports(tmp_path):
    (tmp_path / "m").write_bytes(negation())

    def tune(folder, *flags):
        return python(
            "-m",
            "litegpu",
            "tune",
            "--backend=vulkan",
            "--json",
            "--cache-dir",
            tmp_path / folder,
            *flags,
        )

    tuned = tune("a", tmp_path / "m", "--budget", 3000, "--export", tmp_path / "out.json")
    assert tuned.stderr == ""
    assert list(json.loads(tuned.stdout)["models"][0]["milliseconds"]) == ["before", "after"]
    assert json.loads(tune("b", "--import", tmp_path / "out.json").stdout)["imported"] >= 1
    assert results(tmp_path / "b") == results(tmp_path / "a")
    assert "damaged" in tune("b", "--export", tmp_path / "m").stderr
    assert (tmp_path / "m").read_bytes()[4:8] == b"TFL3"
