import re
import subprocess

from support import BUILD, ROOT


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_only_the_public_names_are_exported():
    names = output("nm", "-D", "--defined-only", "-j", BUILD / "liblitegpu.so").split()
    declared = set(
        re.findall(r"\b(litegpu_\w+)\(", (ROOT / "include/litegpu/litegpu.h").read_text())
    )
    assert set(names) == declared | {
        "LiteRtAcceleratorImpl",
        "tflite_plugin_create_delegate",
        "tflite_plugin_destroy_delegate",
    }
    assert not re.search("vulkan|OpenCL", output("readelf", "-d", BUILD / "liblitegpu.so"))


def test_the_op_table_is_current():
    table = output(BUILD / "tests/op_table")
    assert table in (ROOT / "docs/ops.md").read_text(), "paste the output of build/tests/op_table"
    assert table.count("| up to") >= 130


def test_a_project_outside_the_tree_builds_against_the_installed_library(tmp_path, monkeypatch):
    prefix, example = tmp_path / "prefix", ROOT / "examples/embed"
    output("cmake", "--install", BUILD, "--prefix", prefix)
    output("cmake", "-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    assert '"device":{"name"' in output(tmp_path / "embed")

    (description,) = prefix.rglob("litegpu.pc")
    flags = output("pkg-config", "--cflags", "--libs", description).split()
    output(
        "cc", "-std=c99", "-Wall", "-Werror", example / "devices.c", *flags, "-o", tmp_path / "c"
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(description.parent.parent))
    assert "vulkan" in output(tmp_path / "c")
