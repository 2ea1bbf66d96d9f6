"""Whole models as users run them: with no option on a GPU, and with `device=any` on a CPU."""

import json
import sys
from pathlib import Path

import pytest

from support import ROOT, SHARED, small_convnet
from tests.support.drivers import DRIVERS, PRESENTED

FOR_ALL_MODELS = [*PRESENTED, "pocl-7", "swiftshader"]
MODELS = sorted(path.stem for path in SHARED.glob("models/*.tflite"))
SMALL = ["mlperf_kws_int8", "mlperf_resnet8_fp32", "tflm_mnist_lstm_fp32"]


@pytest.fixture(autouse=True)
def _as_on_a_first_run(monkeypatch, tmp_path):
    monkeypatch.delenv("LITEGPU_OPTIONS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def assert_whole_and_right(name, model):
    driver, script = DRIVERS[name], Path(__file__).with_name("as_a_user.py")
    options = [] if driver.gpu else ["device=any"]
    done = driver.run(sys.executable, script, model, *options, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "litegpu: " not in done.stderr
    if driver.gpu:
        profile = json.loads((ROOT / f"data/profiles/{driver.gpu}.json").read_text())
        gpu, kind = profile["gpu"], profile["kind"]
        assert done.stdout == f"{gpu}, {kind}, unified memory: {kind == 'integrated'}\n"


@pytest.mark.parametrize("driver", FOR_ALL_MODELS)
def test_a_first_run_and_one_from_the_cache(driver, tmp_path):
    model = tmp_path / "m.tflite"
    model.write_bytes(small_convnet())
    for _ in range(2):
        assert_whole_and_right(driver, model)


@pytest.mark.extended
@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
@pytest.mark.parametrize(
    ("driver", "model"),
    [
        *(("rusticl", model) for model in SMALL),
        *((driver, model) for driver in FOR_ALL_MODELS for model in MODELS),
    ],
)
def test_published_model(driver, model):
    assert_whole_and_right(driver, SHARED / f"models/{model}.tflite")
