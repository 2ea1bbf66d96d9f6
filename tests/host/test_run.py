"""`litegpu run`: what it makes of a model's outputs, what it saves, and streams of frames."""

import sys
from pathlib import Path

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from litegpu import cli
from litegpu.model_builder import ModelBuilder
from litegpu.results import fonts
from metadata_files import as_from_ultralytics, with_metadata
from support import python
from test_sound import tone, write_sound

GREY = 90
ON_THE_CPU = ["--backend=vulkan", "--device=none such", "--log=error"]


@pytest.fixture
def run(litegpu, tmp_path):
    """These tests are of what surrounds the model, so it runs on the CPU, which is quicker."""
    Image.new("RGB", (200, 100), (GREY,) * 3).save("wide.png")
    (tmp_path / "labels").write_text("dog\ncat\nbus\n")

    def run(content, *words, **expected):
        (tmp_path / "m.tflite").write_bytes(content)
        return litegpu("run", "m.tflite", *ON_THE_CPU, *words, **expected)

    return run


def answering(*outputs, shape=(1, 64, 64, 3)):
    """A model that gives these outputs for any image."""
    model = ModelBuilder()
    model.input(shape)
    arrays = [x if isinstance(x, np.ndarray) else np.float32(x) for x in outputs]
    return model.build(*(model.op("MAXIMUM", x, x, shape=x.shape, dtype=x.dtype) for x in arrays))


def changed(path):
    """Left, top, right and bottom of what was drawn."""
    rows, columns = np.nonzero((np.asarray(Image.open(path)) != GREY).any(-1))
    return [columns.min(), rows.min(), columns.max(), rows.max()]


@pytest.mark.parametrize("shape", [[3], [1, 3], [1, 3, 1, 1], [1, 1, 1, 3]])
def test_scores_of_any_shape(run, shape):
    content = answering(np.float32([0.1, 0.7, 0.2]).reshape(shape))
    top = run(content, "wide.png", "--labels=labels", "--json")["top"]
    assert [found["label"] for found in top] == ["cat", "bus", "dog"]


def test_the_models_own_labels_yield_to_the_users(run):
    content = with_metadata(answering([[0.1, 0.7, 0.2]]), labels=["a", "own", "c"])
    assert "own" in run(content, "wide.png")
    assert "cat" in run(content, "wide.png", "--labels=labels")


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_ssd_boxes_are_listed_and_drawn(run, order):
    boxes = [[[0.4, 0.25, 0.9, 0.75], [0, 0, 1, 1], [0, 0, 1, 1]]]
    outputs = [boxes, [[1, 0, 7.7]], [[0.9, 0.2, 5]], [2]]
    content = answering(*(outputs[i] for i in order))
    (box,) = run(content, "wide.png", "--labels=labels", "--save=out.png", "--json")["boxes"]
    assert (box["label"], box["box"]) == ("cat", [50, 40, 150, 90])
    left, top, right, bottom = changed("out.png")
    assert (left, right, bottom) == (50, 150, 90) and 10 < top < 40
    assert "No box" in run(content, "wide.png", "--threshold=0.95")


def yolo_output(head):
    """A cat in the middle of the input, its near double, and a bus in the same place."""
    cells = 8 * 8 + 4 * 4 + 2 * 2
    if head == "end_to_end":
        rows = np.zeros((300, 6))
        rows[:2] = [[16, 24, 48, 40, 0.6, 2], [16, 24, 48, 40, 0.9, 1]]
        return rows
    rows = np.zeros((cells * (3 if head == "v5" else 1), 8))
    rows[:, :4] = 32 * (head != "yolox")
    at = [64 + 5, 64 + 6, 64 + 9]
    rows[at] = [
        [32, 32, 32, 16, 1, 0, 0.9, 0],
        [33, 32, 32, 16, 1, 0, 0.8, 0],
        [32, 32, 32, 16, 1, 0, 0, 0.6],
    ]
    if head == "yolox":
        rows[at, :2] = rows[at, :2] / 16 - [[1, 1], [2, 1], [1, 2]]
        rows[at, 2:4] = np.log(rows[at, 2:4] / 16)
    if head in ("v5", "v8"):
        rows[:, :4] /= 64
    return np.delete(rows, 4, axis=1).T if head.startswith("v8") else rows


@pytest.mark.parametrize("head", ["v5", "v8", "v8_pixels", "yolox", "yolox_decoded", "end_to_end"])
def test_yolo_boxes_leave_their_letterbox(run, head):
    result = run(answering([yolo_output(head)]), "wide.png", "--labels=labels", "--json")
    assert [(box["label"], box["box"]) for box in result["boxes"]] == [
        ("cat", [50, 25, 150, 75]),
        ("bus", [50, 25, 150, 75]),
    ]
    assert result["input"].endswith("BGR, (pixel - 0) / 1" if "yolox" in head else "/ 255")


@pytest.mark.parametrize("older", [False, True])
def test_ultralytics_metadata_tells_classes_from_key_points(run, older):
    output = yolo_output("v8")
    output[-1] = 30
    content = as_from_ultralytics(answering([output]), "pose", ["dog", "own"], older)
    assert [box["label"] for box in run(content, "wide.png", "--json")["boxes"]] == ["own"]


RIGHT_HALF = np.broadcast_to(np.arange(16) >= 8, (1, 16, 16))
MASKS = {
    "classes": RIGHT_HALF.astype(np.int32),
    "probability": np.float32(RIGHT_HALF[..., None] * 0.8 + 0.1),
    "scores": np.eye(5, dtype=np.float32)[RIGHT_HALF * 1],
    "planar scores": np.eye(2, dtype=np.float32)[RIGHT_HALF * 1].transpose(0, 3, 1, 2).copy(),
}


@pytest.mark.parametrize("form", MASKS)
def test_a_mask_is_listed_and_drawn(run, form):
    mask = run(answering(MASKS[form]), "wide.png", "--save=out.png", "--json")["mask"]
    assert [(part["index"], part["score"]) for part in mask] == [(0, 0.5), (1, 0.5)]
    lower = (np.asarray(Image.open("out.png"))[50:] != GREY).any(-1)
    assert lower[:, 110:].all() and not lower[:, :90].any()


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (0, 255), (127.5, 127.5)])
def test_an_image_comes_out_as_it_went_in(run, mean, std):
    model = ModelBuilder()
    content = model.build(model.op("MUL", model.input([1, -1, -1, 3]), np.float32(1)))
    pixels = np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8)
    Image.fromarray(pixels).save("in.png")
    run(content, "in.png", f"--mean={mean}", f"--std={std}", "--save=out.png")
    assert (np.asarray(Image.open("out.png")) == pixels).all()


def summing(state):
    """Adds up the brightness of its frames, in a variable or through a second input."""
    model = ModelBuilder()
    brightness = model.op("MEAN", model.input([1, 4, 4, 3]), [1, 2, 3], shape=[1])
    if state == "input":
        total = model.op("ADD", brightness, model.input([1], name="before"))
        model.graph.tensors[total].name = "after"
        return model.build(total)
    start = ModelBuilder(model)
    for graph in (start, model):
        handle = graph.op("VAR_HANDLE", shape=[], dtype="resource", shared_name="v", container="")
        if graph is start:
            start.node("ASSIGN_VARIABLE", [handle, np.float32([0])], [])
    start.finish()
    model.node("CALL_ONCE", [], [], init_subgraph_index=start.index)
    total = model.op("ADD", brightness, model.op("READ_VARIABLE", handle, shape=[1]))
    model.node("ASSIGN_VARIABLE", [handle, total], [])
    return model.build(total)


@pytest.fixture
def shades(tmp_path):
    """The same three frames as a folder, an animation and a video."""
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/notes.txt").write_text("not a picture")
    (tmp_path / "folder/._f1.png").write_text("a resource fork")
    images = [Image.new("RGB", (16, 16), (shade,) * 3) for shade in (10, 20, 40)]
    with av.open(str(tmp_path / "video.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=16, height=16, pix_fmt="bgr0")
        for name, image in zip(("f1", "f2", "f10"), images, strict=True):
            image.save(tmp_path / f"folder/{name}.png")
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode(None))
    images[0].save(tmp_path / "animation.gif", save_all=True, append_images=images[1:])


def totals(result):
    return [frame["outputs"][0]["first_values"][0] for frame in result["frames"]]


THREE_FILES = "folder/f1.png --input folder/f2.png --input folder/f10.png"


@pytest.mark.parametrize(
    "files", ["folder", "video.mkv", "animation.gif", f"--input {THREE_FILES}"]
)
@pytest.mark.parametrize("state", ["input", "variable"])
def test_state_is_carried_from_frame_to_frame(run, shades, files, state):
    words = [*files.split(), "--mean=0", "--std=1", "--json"]
    assert totals(run(summing(state), *words)) == [10, 30, 70]
    assert totals(run(summing(state), *words, "--reset")) == (
        [10, 20, 40] if "folder" in files else [10, 30, 70]
    )


@pytest.mark.parametrize("name", ["f0.png", "f3.jpg", "f3.heic", "f11.mkv"])
def test_a_run_names_an_unreadable_file_and_goes_on(run, shades, tmp_path, capfd, name):
    (tmp_path / "folder" / name).write_bytes(b"\0\0\0\x18ftypheic and no more")
    words = ["folder", "--mean=0", "--std=1", "--save=out.npz"]
    result = run(summing("input"), *words, "--json", status=1)
    assert totals(result) == [10, 30, 70] and len(np.load("out.npz")) == 3
    assert [found["file"] for found in result["unreadable"]] == [f"folder/{name}"]
    assert cli.main(["run", "m.tflite", *ON_THE_CPU, *words]) == 1
    assert name in capfd.readouterr().err


def test_unreadable_files_do_not_change_the_form_of_the_result(run, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    content = answering([[0.1, 0.9]])
    assert len(run(content, "bad.png", "wide.png", "--json", status=1)["frames"]) == 1
    assert "none of the 2 files" in run(content, "bad.png", "bad.png", status=2)


@pytest.mark.parametrize("tile_size", [0, 64])
@pytest.mark.parametrize("is_turned", [False, True])
def test_a_heic_photograph_is_whole_and_upright(run, tile_size, is_turned):
    """Phones store a grid of tiles, as the sensor lies."""
    pixels = np.uint8(np.dstack([*np.indices((128, 192)), np.full((128, 192), 70)]))
    image = Image.fromarray(np.rot90(pixels) if is_turned else pixels)
    image.getexif()[0x0112] = 6 if is_turned else 1
    pillow_heif.register_heif_opener()
    image.save("in.HEIC", quality=90, tile_size=tile_size)
    model = ModelBuilder()
    content = model.build(model.op("MUL", model.input([1, -1, -1, 3]), np.float32(1)))
    Path("m.tflite").write_bytes(content)
    words = ["m.tflite", "in.HEIC", "--mean=0", "--std=1", "--save=out.npy", *ON_THE_CPU]
    assert python("-m", "litegpu", "run", *words).returncode == 0
    np.testing.assert_allclose(np.load("out.npy")[0], pixels, atol=6)


def drawn_with(run, label):
    Path("labels").write_text(f"other\n{label}", encoding="utf-8")
    run(answering([[0.1, 0.9]]), "wide.png", "--labels=labels", "--save=out.png")
    return Image.open("out.png").tobytes()


@pytest.mark.parametrize("labels", [("café", "cafè"), ("кот", "кит"), ("猫", "犬"), ("개", "소")])
def test_labels_are_drawn_in_their_own_letters(run, labels):
    """Empty boxes, or the class's number, would be the same for both."""
    assert drawn_with(run, labels[0]) != drawn_with(run, labels[1])


def test_a_label_that_no_font_has_is_drawn_as_its_number(run, monkeypatch):
    monkeypatch.setattr(fonts, "_NAMES", ())
    assert drawn_with(run, "猫") == drawn_with(run, "class 1")
    Path("labels").write_text("other\n\U00013000", encoding="utf-8")
    words = ["m.tflite", "wide.png", "--labels=labels", "--save=out.png", *ON_THE_CPU]
    assert python("-m", "litegpu", "run", *words).stderr.count("no installed font") == 1


@pytest.mark.parametrize(
    ("content", "file", "guessed"),
    [
        (
            answering([[0.1, 0.9]]),
            "wide.png",
            "--fit=stretch --mean=127.5 --std=127.5 --no-bgr --task=classify",
        ),
        (
            with_metadata(answering([yolo_output("yolox")]), mean=[1], std=[2]),
            "wide.png",
            "--fit=letterbox --bgr --task=detect",
        ),
        (
            summing("input"),
            "folder",
            "--fit=stretch --mean=127.5 --std=127.5 --no-bgr --state=before=after",
        ),
        (
            answering([[3, 4]], shape=[1, 1600]),
            "a.wav",
            "--features=samples --sample-rate=16000 --hop=0.1",
        ),
    ],
    ids=["classifier", "metadata", "state", "sound"],
)
def test_each_guess_is_named_by_the_flag_that_overrules_it(run, shades, content, file, guessed):
    write_sound("a.wav", tone(seconds=0.2))
    assert f"these flags: {guessed}\n" in run(content, file)
    told = run(content, file, *guessed.split(), "--json")
    assert told == run(content, file, "--json") | {"guessed": []}


def test_state_by_name(run, shades):
    assert "before" in run(summing("input"), "folder/f1.png", status=2)
    assert "before=after" in run(summing("input"), "folder/f1.png", "--state=before=after")
    assert "must join" in run(summing("input"), "folder", "--state=before=x", status=2)


def test_several_frames_are_saved(run, shades, tmp_path):
    content = answering([[0.1, 0.7, 0.2]])
    assert run(content, "folder", "--labels=labels", "--save=out/").count("cat 0.70") == 3
    assert sorted(f.name for f in (tmp_path / "out").iterdir()) == ["f1.png", "f10.png", "f2.png"]
    assert run(content, "video.mkv", "--labels=labels", "--save=out.mp4").count(" s: cat") == 1
    with av.open("out.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == [0, 0.04, 0.08]
    run(summing("input"), "folder", "--mean=0", "--std=1", "--save=out.npz")
    assert dict(np.load("out.npz")) == {"0/after": 10, "1/after": 30, "2/after": 70}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("wide.png --save out.txt", "does not end as"),
        ("wide.png --save absent/out.png", "no folder"),
        ("wide.png --save wide.png", "overwrite"),
        ("wide.png --save .", "overwrite"),
        ("folder --save folder/", "overwrite"),
        ("folder --save folder/f1.png", "overwrite"),
        ("folder --save old.png", "one frame"),
        ("wide.png --save old.png", "not classes"),
        ("--save old.png", "needs a picture"),
        ("wide.png --task detect", "other outputs"),
        ("wide.png labels.wav", "No such file"),
    ],
)
def test_a_refusal_leaves_files_as_they_were(run, shades, tmp_path, words, cause):
    (tmp_path / "old.png").write_text("precious")
    before = set(tmp_path.iterdir())
    assert cause in run(answering(np.full((1, 2, 9), 7, "f4")), *words.split(), status=2)
    assert (tmp_path / "old.png").read_text() == "precious"
    assert set(tmp_path.iterdir()) == before


def test_a_sound_is_listed_by_its_changes(run, tmp_path):
    model = ModelBuilder()
    loudest = model.op("REDUCE_MAX", model.input([1, 1600]), [1], shape=[1])
    write_sound("a.wav", np.concatenate([np.zeros(8000), tone(seconds=0.3) * 1.8, np.zeros(3200)]))
    assert run(model.build(loudest), "a.wav").splitlines()[3:6] == [
        "a.wav at 0.00 s: nothing",
        "a.wav at 0.50 s: class 0 0.90",
        "a.wav at 0.80 s: nothing",
    ]


def test_a_missing_extra_says_what_to_install(run, shades, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert "litegpu[media]" in run(summing("input"), "video.mkv", status=2)


def test_only_pictures_need_pillow():
    result = python("-c", "import sys, litegpu.cli; print({'PIL', 'av'} & set(sys.modules))")
    assert result.stdout == "set()\n"


@pytest.mark.parametrize(
    "name",
    ["x.png", "x.jpg", "x.tiff", "x.gif", "video.mkv", "x.wav", "x.npy", "x.npz", "m.tflite"],
)
def test_no_damaged_file_gives_a_traceback(run, shades, tmp_path, name):
    shape = [1, 160] if name == "x.wav" else [1, 4, 4, 3]
    content = answering([[0.1, 0.9]], shape=shape)
    (tmp_path / "m.tflite").write_bytes(with_metadata(content, mean=[1], std=[2], labels="ab"))
    write_sound("x.wav", tone(seconds=0.02))
    np.save("x.npy", np.zeros(shape))
    np.savez_compressed("x.npz", np.zeros(shape))
    for ending in ("png", "jpg", "tiff", "gif"):
        Image.new("RGB", (4, 4)).save(f"x.{ending}")
    clean, generator = (tmp_path / name).read_bytes(), np.random.default_rng(0)
    words = ["run", "m.tflite", "x.png" if name == "m.tflite" else name, *ON_THE_CPU]
    statuses = {cli.main(words)}
    for _ in range(12):
        damaged = bytearray(clean)
        damaged[generator.integers(len(clean))] ^= 1 << generator.integers(8)
        (tmp_path / name).write_bytes(damaged[: generator.integers(2 * len(clean))])
        statuses.add(cli.main(words))
    assert statuses == {0, 2}
