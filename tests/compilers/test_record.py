"""No count of bench/compilers/record.json gets worse, and no published model's kernel spills."""

import dataclasses

import pytest

from bench.compilers import counts, plans, record
from bench.compilers.models import MODELS
from bench.compilers.places import ROOT
from bench.compilers.profiles import TOOLCHAINS

# Compiling every model for every profile takes longer than all the other tests.
QUICK = {
    "mobilenet_v2": ["navi21"],
    "resnet50": ["navi21", "mali-g610", "adreno-740", "v3d"],
    "resnet50:fp16": ["navi21", "navi31"],
    "vit_b16": list(TOOLCHAINS),
    "vit_b16:fp16": ["navi21", "navi31"],
    **{model: ["navi21"] for model in MODELS if model.startswith("int4")},
}
CELLS = [
    pytest.param(
        model, profile, marks=[pytest.mark.extended] * (profile not in QUICK.get(model, []))
    )
    for model in MODELS
    for profile in TOOLCHAINS
    if profile in QUICK.get(model, []) or (model, profile) in record.load()
]


@pytest.mark.parametrize(("model", "profile"), CELLS)
def test_no_figure_gets_worse(model, profile):
    dispatches = plans.of_model(MODELS[model].content(), profile, MODELS[model].precision)
    figures = counts.summarise(counts.measure(profile, dispatches))
    recorded = record.load().get((model, profile))
    command = f"python -m bench.compilers {model} -p {profile} --update"
    assert recorded, f"run {command}"
    assert record.regressions(figures, recorded) == [], f"if that is meant, run {command}"


def test_a_worse_or_lost_figure_is_a_regression():
    recorded = counts.Figures(1.5, *[2] * 7)
    assert not record.regressions(dataclasses.replace(recorded, dispatches=1), recorded)
    for field in dataclasses.fields(recorded):
        for worse in (3, None):
            now = dataclasses.replace(recorded, **{field.name: worse})
            assert len(record.regressions(now, recorded)) == 1


@pytest.mark.extended
@pytest.mark.parametrize("profile", ["navi21", "mali-g610", "adreno-740", "v3d"])
def test_published_models_do_not_spill(profile):
    files = sorted(ROOT.parent.glob("shared/models/*.tflite"))
    if not files:
        pytest.skip("../shared/models is absent")
    spilling = {
        f"{file.name}: {one.dispatch.choice}"
        for file in files
        for one in counts.measure(profile, plans.of_model(file.read_bytes(), profile, "fp32"))
        # V3DV puts any array that a loop indexes in memory, which only the products avoid.
        if one.compiled.spills and (profile != "v3d" or one.dispatch.loop.multiply_adds)
    }
    assert spilling == set()
