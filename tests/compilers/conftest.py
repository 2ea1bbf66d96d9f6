import pytest

from bench.compilers.profiles import TOOLCHAINS


@pytest.fixture(autouse=True)
def _skip_without_the_compiler(request):
    parameters = getattr(request.node, "callspec", None)
    profile = parameters and parameters.params.get("profile")
    if profile and not TOOLCHAINS[profile].installed:
        pytest.skip("scripts/setup --test has not unpacked this GPU's compiler")
