"""No count of bench/compilers/record.json gets worse, and no published model's kernel spills."""

import dataclasses

import pytest

from bench.compilers import counts, loads, plans, ranking, record
from bench.compilers.models import MODELS, PUBLISHED
from bench.compilers.profiles import TOOLCHAINS

# Compiling every model for every profile takes longer than all the other tests.
QUICK = {
    "mobilenet_v2": ["navi21"],
    "resnet50": ["navi21", "mali-g610", "adreno-740", "v3d"],
    "resnet50:fp16": ["navi21", "navi31"],
    "vit_b16": list(TOOLCHAINS),
    "vit_b16:fp16": ["navi21", "navi31"],
    **{model: ["navi21"] for model in MODELS if model.startswith("int4")},
    "135m_prefill": ["navi21"],
    "135m_decode": ["navi21"],
    "mlperf_kws_int8": ["navi21"],
}
CELLS = [
    pytest.param(
        model, profile, marks=[pytest.mark.extended] * (profile not in QUICK.get(model, []))
    )
    for model, profile in dict.fromkeys(
        [*record.load(), *((model, profile) for model in QUICK for profile in QUICK[model])]
    )
]


@pytest.mark.parametrize(("model", "profile"), CELLS)
def test_no_figure_gets_worse(model, profile):
    if model not in MODELS:
        pytest.skip("../shared/models is absent")
    command = f"python -m bench.compilers {model} -p {profile} --update"
    recorded = record.load().get((model, profile))
    assert recorded, f"run {command}"
    wanted = MODELS[model].content(), profile, MODELS[model].precision, MODELS[model].signature
    dispatches = plans.of_model(*wanted).dispatches
    figures = counts.of_plan(dispatches)
    if recorded.spilling_dispatches is not None or profile in QUICK.get(model, []):
        figures |= counts.of_code(counts.measure(profile, dispatches))
    if recorded.lines_per_load is not None:
        figures |= counts.of_loads(loads.measure(loads.Request(*wanted)))
        command += " --loads"
    assert record.regressions(figures, recorded) == [], f"if that is meant, run {command}"


def test_a_worse_or_lost_figure_is_a_regression():
    recorded = counts.Figures(**dict.fromkeys(record.TITLES, 2))
    assert not record.regressions(dataclasses.replace(recorded, dispatches=1), recorded)
    for field in dataclasses.fields(recorded):
        for worse in (3, None):
            now = dataclasses.replace(recorded, **{field.name: worse})
            assert len(record.regressions(now, recorded)) == 1


def test_more_dispatches_or_instructions_are_further_from_the_floor():
    (whole,) = plans.of_model(MODELS["int4_4_rows"].content(), "navi21", "fp32").dispatches
    part = dataclasses.replace(whole, flops=whole.flops / 50, bytes=whole.bytes / 50)
    plain, cut, slow = (
        ranking.distance(plans.Plan(dispatches, whole.bytes), "navi21", instructions)
        for dispatches, instructions in [([whole], {}), ([part] * 50, {}), ([whole], {whole: 1e10})]
    )
    assert plain.ratio == pytest.approx(1)
    assert min(cut.ratio, slow.ratio) > 3
    assert cut.cause.startswith("dispatches")
    assert "arithmetic" in slow.cause


@pytest.mark.extended
@pytest.mark.parametrize("profile", ["navi21", "mali-g610", "adreno-740", "v3d"])
def test_published_models_do_not_spill(profile):
    if not PUBLISHED:
        pytest.skip("../shared/models is absent")
    spilling = {
        f"{name}: {one.dispatch.choice}"
        for name, model in PUBLISHED.items()
        for one in counts.measure(
            profile, plans.of_model(model.content(), profile, "fp32").dispatches
        )
        # V3DV puts any array that a loop indexes in memory, which only the products avoid.
        if one.compiled.spills and (profile != "v3d" or one.products)
    }
    assert spilling == set()
