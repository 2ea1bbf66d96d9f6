"""Tests through the real interpreter. LITEGPU_HOST names another host's module."""

import ctypes
import importlib
import json
import os

import pytest
from ai_edge_litert import interpreter

import litegpu.runner
import support
from litegpu import cli

# Before the Vulkan loader starts. The system's layer rejects the features of a newer driver.
if os.environ.get("VK_ICD_FILENAMES", "/usr/").startswith("/usr/"):
    os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    os.environ["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"

for name in os.environ.get("LITEGPU_ALSO_IMPORT", "").split():
    importlib.import_module(name)

if "LITEGPU_HOST" in os.environ:
    host = importlib.import_module(os.environ["LITEGPU_HOST"])

    def other_interpreter(
        experimental_op_resolver_type=interpreter.OpResolverType.AUTO, **arguments
    ):
        # Expected values still come from LiteRT, which has mended some of the others' kernels.
        chosen = host if arguments.get("experimental_delegates") else interpreter
        resolver = chosen.OpResolverType[experimental_op_resolver_type.name]
        return chosen.Interpreter(experimental_op_resolver_type=resolver, **arguments)

    litegpu.runner.Interpreter = other_interpreter


@pytest.fixture(params=["vulkan", "opencl"])
def backend(request):
    return request.param


@pytest.fixture
def faults():
    """The switches of the library that wraps the drivers."""
    library = ctypes.CDLL(str(support.BUILD / support.FAULTY))
    library.litegpu_test_fail_call.argtypes = [ctypes.c_int64]
    library.litegpu_test_drop_submission.argtypes = [ctypes.c_int64]
    # A process checks each driver once, which is not what these tests count or break.
    for name in ("vulkan", "opencl"):
        support.delegate(name, support.FAULTY)
    library.litegpu_test_forget_programs()
    yield library
    library.litegpu_test_fail_call(-1)
    library.litegpu_test_drop_submission(-1)
    library.litegpu_test_refuse_program(-1)
    library.litegpu_test_refuse_all(b"")
    library.litegpu_test_hang(False)


@pytest.fixture(name="litegpu")
def command_line(capfd, tmp_path, monkeypatch):
    """Runs a command in a folder that holds m.tflite, and gives its result or its refusal."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.tflite").write_bytes(support.small_convnet())

    def run(*words, status=0):
        assert cli.main(list(words)) == status
        out, err = capfd.readouterr()
        return err if status == 2 else json.loads(out) if "--json" in words else out

    return run


@pytest.fixture(autouse=True)
def _private_cache_and_clean_validation(capfd, monkeypatch, tmp_path):
    # PoCL's own cache stays shared, which keeps the tests quick.
    monkeypatch.setenv("POCL_CACHE_DIR", os.environ.get("POCL_CACHE_DIR", support.POCL_CACHE))
    monkeypatch.delenv("LITEGPU_OPTIONS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield
    assert "Validation Error" not in capfd.readouterr().out
