import concurrent.futures
import gc
import re
from pathlib import Path

import numpy as np
import pytest

import litegpu
from compiled import Compiled, cache_model, environment, on_cpu, read, token, with_state
from litegpu.runner import Runner
from support import assert_right, delegate, floats, on_device, python, small_convnet

PROLOGUE = """
import os, sys, threading, numpy as np, support
content, x = support.small_convnet(), [support.floats(1, 8, 8, 3)]
runner = support.on_device(content, sys.argv[1], fallback="cpu")
expected = runner(x)
"""


def test_eight_threads_share_one_delegate(backend):
    shared, content = delegate(backend), small_convnet()

    def work(index):
        calls = [[floats(1 + index % 3, 8, 8, 3, seed=seed)] for seed in range(10)]
        assert_right(content, Runner(content, shared), calls)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_eight_threads_share_one_environment(backend):
    shared, content = environment(backend), cache_model()
    decoders = [with_state(content, shared) for _ in range(8)]

    def work(index):
        cache = read(decoders[index].inputs[2])
        for step in range(index, index + 10):
            decoders[index].run(*token(step))
            cache = on_cpu(content, *token(step), cache)[1]
        np.testing.assert_allclose(read(decoders[index].inputs[2]), cache, atol=1e-5)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_two_devices_serve_two_interpreters():
    content = small_convnet()
    runners = [on_device(content, "auto", device=str(index)) for index in range(2)]
    for runner in runners:
        assert_right(content, runner)
    first, second = (litegpu.report(runner.delegate)["device"] for runner in runners)
    assert first != second


def test_the_delegate_may_go_before_its_kernels(backend):
    runner, values = on_device(small_convnet(), backend), [floats(1, 8, 8, 3)]
    expected = runner(values)[0].tolist()
    runner.delegate = runner.interpreter._delegates = None
    gc.collect()
    assert runner(values)[0].tolist() == expected


def test_a_forked_child_falls_back(backend):
    script = """
if os.fork() == 0:
    again = support.Runner(content, support.delegate(sys.argv[1], fallback="cpu"))
    right = np.allclose([runner(x), again(x)], expected, atol=1e-5)
    del runner, again
    os._exit(0 if right else 1)
print(os.wait()[1], np.array_equal(runner(x), expected))"""
    result = python("-c", PROLOGUE + script, backend)
    assert result.stdout == "0 True\n"
    assert "forked" in result.stderr


def test_a_forked_child_has_the_device_if_its_parent_only_planned():
    script = """
import os, support
content = support.small_convnet()
support.Runner(content, support.delegate("vulkan", target="h100")).allocate()
if os.fork() == 0:
    support.assert_right(content, support.on_device(content, "vulkan"))
    os._exit(0)
print(os.wait()[1])"""
    result = python("-c", script)
    assert result.stdout == "0\n", result.stderr


def test_the_process_exits_with_work_in_flight(backend):
    script = """
started = threading.Event()
def work():
    while True:
        runner([support.floats(8, 100, 100, 3)])
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()"""
    assert python("-c", PROLOGUE + script, backend).returncode == 0


@pytest.mark.parametrize("main_thread_loads", [True, False])
def test_the_process_exits_while_the_driver_compiles(backend, main_thread_loads):
    script = """
import ctypes, itertools, sys, threading, time, support, litegpu
# Runs after the driver's destructors, which leaves other threads time to miss what those free.
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(300_000), None)
content, started = support.small_convnet(), threading.Event()
def load():
    return litegpu.load_delegate(backend=sys.argv[1], device="any", placement="all")
def work(delegate):
    for size in itertools.count(9):
        support.Runner(content, delegate or load())([support.floats(size, size, size, 3)])
        started.set()
threading.Thread(target=work, args=[sys.argv[2] == "True" and load()], daemon=True).start()
assert started.wait(300)
time.sleep(0.1)"""
    uncached = {"MESA_SHADER_CACHE_DISABLE": "true", "POCL_KERNEL_CACHE": "0"}
    result = python("-c", script, backend, main_thread_loads, **uncached)
    assert result.returncode == 0, result.stderr


def usage():
    """On software drivers, the device's memory is among the host's."""
    gc.collect()
    resident = re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(resident[1]), len(list(Path("/proc/self/fd").iterdir()))


@pytest.mark.extended
@pytest.mark.parametrize(
    ("action", "count"),
    [
        ("infer", 100_000),
        ("create", 1000),
        ("resize", 1000),
        ("compile", 1000),
        ("rebind", 10_000),
        ("decode", 20_000),
    ],
)
def test_memory_and_files_stay_flat(backend, action, count, tmp_path, monkeypatch):
    monkeypatch.delenv("VK_INSTANCE_LAYERS", raising=False)
    content, values = small_convnet(), [floats(1, 8, 8, 3)]
    runner = on_device(content, backend)
    compiled = Compiled(content, environment(backend))
    decoder = with_state(cache_model(), environment(backend))
    step = {
        "decode": lambda i: (decoder.run(*token(i % 4)), read(decoder.outputs[0])),
        "compile": lambda _: Compiled(content, environment(backend, cache_dir=str(tmp_path)))(
            values
        ),
        "rebind": lambda _: (compiled.select(0), compiled(values)),
        "infer": lambda _: runner(values),
        "create": lambda _: on_device(content, backend, cache_dir=str(tmp_path))(values),
        "resize": lambda i: runner([floats(1, 8 + i % 37, 8 + i % 23, 3)]),
    }[action]
    for i in range(count // 10):
        step(i)
    memory, files = usage()
    for i in range(count):
        step(i)
    assert usage()[0] <= 1.05 * memory
    assert usage()[1] == files


def test_ctrl_c_ends_a_cold_start_and_the_next_call_works():
    script = """
import ctypes, signal, support
from litegpu.runner import Runner
faults = ctypes.CDLL(str(support.BUILD / support.FAULTY))
content = support.small_convnet()
values = [support.floats(1, 8, 8, 3)]
def interrupted(step):
    faults.litegpu_test_interrupt_next_call()
    try:
        try:
            step()
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, [])  # Python acts on pending signals here.
    except KeyboardInterrupt as interrupt:
        print("interrupted" in str(interrupt.__context__))

# What is planned ahead is only put off, so the constructor has no error of its own.
interrupted(lambda: Runner(content, support.delegate("vulkan", support.FAULTY, fallback="cpu")))
runner = Runner(content, support.delegate("vulkan", support.FAULTY))
interrupted(lambda: runner.allocate(values))
runner.allocate(values)
interrupted(lambda: runner(values))
support.assert_right(content, runner)"""
    result = python("-c", script)
    assert (result.returncode, result.stdout) == (0, "False\nTrue\nTrue\n"), result.stderr
