"""Runs models on a driver that gets one thing wrong. Each use needs a process of its own."""

import ctypes
import json
import sys

import litegpu
from bench import networks
from bench.to_tflite import to_tflite
from litegpu import comparison, inputs
from litegpu.model_builder import ModelBuilder
from litegpu.runner import Cpu, Runner
from support import BUILD, ORACLES, cpu_ops, delegate, dispatches, floats

PLUGIN = "tests/libbroken_plugin.so"


def small_mobilenet():
    """MobileNetV2's first layer, one of its blocks and its head."""
    net = networks.Network([1, 48, 48, 3])  # Large enough for float16 arithmetic.
    x = net.convolution(0, 32, 3, 2, "RELU6")
    y = net.convolution(net.convolution(x, 192, 1, 1, "RELU6"), None, 3, 1, "RELU6")
    x = net.sum(x, net.convolution(y, 32, 1))
    return net.classifier(net.convolution(x, 128, 1, 1, "RELU6"), classes=250)


def model(name):
    """Its bytes, and the precision to run it in."""
    if name == "dense":
        builder = ModelBuilder()
        x = builder.op("FULLY_CONNECTED", builder.input([64, 64]), floats(64, 64), floats(64))
        return builder.build(x), "fp32"
    size, precision = name.split("-")
    network = small_mobilenet() if size == "small" else networks.mobilenet_v2()
    if precision == "int8":
        return to_tflite(network, int8=True, logits=True), "fp32"
    return to_tflite(network), precision


def outcome(name, **options):
    content, precision = model(name)
    plugin = delegate(library=PLUGIN, precision=precision, **options)
    runner = Runner(content, plugin, cpu=Cpu.BUILTIN)
    calls = [inputs.random_inputs(runner.inputs, seed) for seed in range(3)]
    verdicts = comparison.compare(content, runner, None, calls, precision, ORACLES)
    return {
        "right": all(verdict.right for verdict in verdicts),
        "whole": cpu_ops(runner) == [],
        "choices": [dispatch["choice"] for dispatch in dispatches(runner)],
        "device": litegpu.report(plugin)["device"],
    }


def main(fault, version, models, **options):
    ctypes.CDLL(str(BUILD / PLUGIN)).litegpu_test_break_driver(fault.encode(), version)
    print(json.dumps([outcome(name, **options) for name in models]))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
