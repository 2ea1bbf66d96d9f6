import pytest

from scripts.check_layers import faults


@pytest.mark.parametrize(
    ("file", "included", "allowed"),
    [
        ("common/runtime/a.cc", "common/graph/b.h", True),
        ("common/graph/a.h", "common/runtime/b.h", False),
        ("common/runtime/a.cc", "vulkan/b.h", False),
        ("cl/a.cc", "common/graph/b.h", False),
        ("common/partition/a.cc", "delegate/model/b.h", False),
        ("common/unlisted/a.cc", "common/base/b.h", False),
    ],
)
def test_the_linter_keeps_the_order_of_layers(file, included, allowed, tmp_path):
    for path, text in {file: f'#include "{included}"\n', included: ""}.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    assert any(faults(tmp_path)) != allowed


@pytest.mark.parametrize("folder", ["common/os", "common/base", "conformance"])
@pytest.mark.parametrize("text", ["#include <sys/mman.h>", "#ifdef _WIN32", 'std::getenv("A");'])
def test_one_folder_knows_the_operating_system(folder, text, tmp_path):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "a.cc").write_text(text)
    assert any(faults(tmp_path)) != (folder == "common/os")
