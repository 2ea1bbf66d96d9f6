"""List the devices of both backends, and what could not be used."""

import argparse
from typing import Any

from litegpu._library import devices
from litegpu.cli.output import print_json, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def _features(device: dict[str, Any]) -> str:
    features = device["features"]
    matrix_types = dict.fromkeys(shape["types"] for shape in features["matrix_shapes"])
    offered = {
        "fp16 arithmetic": features["half_arithmetic"],
        "int64": device["int64"],
        "fast int8 dot products": features["fast_integer_dot"],
        f"subgroups of {features['subgroup_size']}": features["subgroup_arithmetic"],
        f"tensor cores ({', '.join(matrix_types)})": matrix_types,
        "textures": features["most_texels"],
        "unified memory": device["unified_memory"],
    }
    return ", ".join(name for name, has in offered.items() if has) or "none"


def execute(arguments: argparse.Namespace) -> int:
    found = devices()
    if arguments.json:
        print_json(found)
        return 0
    for index, device in enumerate(found["devices"]):
        print(printable(f"{index}: {device['name']} ({device['backend']}, {device['driver']})"))
        cores = f"{device['cores']} core{'s' * (device['cores'] != 1)}"
        profile = f", nearest profile {device['profile']}" if device["profile"] else ""
        print(f"   {device['kind']}, {cores}{profile}")
        print(f"   features: {_features(device)}")
    if not found["built_with_tensor_cores"]:
        print("There are no tensor cores in this build: it needs glslang 13 or later.")
    if found["problems"]:
        print("Not usable:")
    for problem in found["problems"]:
        print(printable(f"   {problem}"))
    return 0
