"""Non-max suppression on boxes that are laid out for a purpose."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from litegpu.model_builder import ModelBuilder
from selection_definitions import suppress
from support import assert_as_on_the_cpu, floats, on_device, partitions, side_by_side


def suppression(length, most, most_overlap=0.5, sigma=0.0):
    model = ModelBuilder()
    outputs = [model.tensor([most], "int32"), model.tensor([most]), model.tensor([], "int32")]
    limits = [np.int32(most), *np.float32([most_overlap, 0, sigma])]
    inputs = [model.input([length, 4]), model.input([length]), *limits]
    model.node("NON_MAX_SUPPRESSION_V5", inputs, outputs)
    return model.build(*outputs)


@pytest.mark.parametrize("sigma", [0.0, 0.5])
def test_equal_scores_come_in_the_hosts_order(backend, sigma):
    content, random = suppression(1000, 1000, sigma=sigma), np.random.default_rng(0)
    calls = [
        [side_by_side(1000), np.arange(1, 1001, dtype=np.float32) // 3],
        [side_by_side(1000), np.ones(1000, np.float32)],
        [floats(1000, 4), random.integers(-40, 9, 1000).astype(np.float32)],
    ]
    wanted = assert_as_on_the_cpu(content, on_device(content, backend), calls)
    assert wanted[1][0].tolist() != list(range(1000))


def test_more_candidates_than_the_heap_holds_come_by_position(backend):
    boxes, scores = floats(1001, 4), np.ones(1001, np.float32)
    picks, _, _ = on_device(suppression(1001, 9), backend)([boxes, scores])
    assert picks.tolist() == suppress(boxes, scores, 9, 0.5, 0)


def test_an_overlap_of_exactly_the_limit_suppresses(backend):
    sizes = np.arange(1, 61, dtype=np.float32)
    pairs = [[[2 * n, 0, 2 * n + 1, 3 * n], [2 * n, 0, 2 * n + 1, n]] for n in sizes]
    call = [np.reshape(pairs, (120, 4)).astype(np.float32), np.arange(120, 0, -1, np.float32)]
    content = suppression(120, 120, most_overlap=1 / 3)
    ((_, _, count),) = assert_as_on_the_cpu(content, on_device(content, backend), [call])
    assert count == 60


def test_a_box_with_no_area_is_picked_once(backend):
    boxes = np.float32([[0, 0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 1]])
    picks, _, count = on_device(suppression(3, 3), backend)([boxes, np.float32([3, 2, 1])])
    assert (picks.tolist(), count) == ([0, 1, 0], 2)


def ssd(regular):
    """Finds those of 64 boxes in a row whose logits are positive."""
    model = ModelBuilder()
    anchors = np.float32([[0.5, i, 1, 1] for i in range(64)])
    scores = model.op("LOGISTIC", model.input([1, 64, 4]))
    options = dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 10.0) | {
        "max_detections": 60,
        "max_classes_per_detection": 1,
        "num_classes": 3,
        "nms_score_threshold": 0.5,
        "nms_iou_threshold": 0.6,
        "use_regular_nms": regular,
    }
    outputs = [model.tensor() for _ in range(4)]
    inputs = [model.op("TANH", model.input([1, 64, 4])), scores, anchors]
    custom = bytes(flexbuffers.Dumps(options))
    model.node("TFLite_Detection_PostProcess", inputs, outputs, custom=custom)
    return model.build(*outputs)


def frame(detections):
    """Their logits differ by less than float16 can tell."""
    logits, random = np.full((1, 64, 4), -3, np.float32), np.random.default_rng(detections)
    found = random.permutation(64)[:detections]
    logits[0, found, 1 + found % 3] = 1 + 1e-5 * np.arange(detections)
    return [logits, floats(1, 64, 4, seed=detections)]


@pytest.mark.parametrize(("regular", "precision"), [(False, "fp16"), (True, "fp32")])
def test_frames_with_any_number_of_detections_share_a_plan(backend, regular, precision):
    runner = on_device(content := ssd(regular), backend, precision=precision)
    wanted = assert_as_on_the_cpu(content, runner, [frame(n) for n in (0, 50, 3, 0)])
    assert [outputs[3][0] for outputs in wanted] == [0, 50, 3, 0]
    assert [partition["plans_made"] for partition in partitions(runner)] == [1]
