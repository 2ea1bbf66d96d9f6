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
