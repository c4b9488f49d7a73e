import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from tiny_models import identity_model, metadata

SHAPE = (1, 5, 7, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, SHAPE[1:], np.uint8)
PICTURE = Image.fromarray(PIXELS)


def fed(trefoil, image, shape, *options, name="x.png", dtype="uint8", quantization=None):
    image.save(name)
    return trefoil.outputs(identity_model(shape, dtype, quantization), "--input", name, *options)[0]


@pytest.mark.parametrize(
    ("dtype", "quantization", "expected"),
    [
        ("uint8", (1 / 128, 127), PIXELS),
        ("int8", (1 / 128, 0), PIXELS.astype(int) - 128),
        ("float32", None, PIXELS / 255),
        ("int32", None, PIXELS),
        ("int16", (1 / 25500, 0), PIXELS.astype(int) * 100),
    ],
)
def test_the_default_for_each_type(trefoil, dtype, quantization, expected):
    got = fed(trefoil, PICTURE, SHAPE, dtype=dtype, quantization=quantization)
    np.testing.assert_allclose(got[0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("mode", "name"),
    [(mode, name) for mode in ["1", "L", "P", "RGB", "RGBA"] for name in ["x.png", "x.bmp"]] + [("LA", "x.png")],
)
def test_lossless_formats(trefoil, mode, name):
    image = PICTURE.convert(mode)
    np.testing.assert_array_equal(fed(trefoil, image, SHAPE, name=name)[0], image.convert("RGB"))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg(trefoil, mode):
    got = fed(trefoil, Image.new("RGB", (7, 5), (200, 90, 30)).convert(mode), SHAPE, name="x.jpg")
    np.testing.assert_allclose(got[0], Image.open("x.jpg").convert("RGB"), atol=2)


def test_sixteen_bits_keep_their_precision(trefoil):
    levels = np.uint16([[0, 1, 1000, 65535]])
    got = fed(trefoil, Image.fromarray(levels), (1, 1, 4, 1), dtype="float32")
    np.testing.assert_allclose(got.ravel(), levels.ravel() / 65535, rtol=1e-6)


@pytest.mark.parametrize("shape", [(1, 5, 7, 1), (1, 5, 7)])
def test_colour_becomes_grey(trefoil, shape):
    np.testing.assert_allclose(fed(trefoil, PICTURE, shape).reshape(5, 7), PICTURE.convert("L"), atol=1)


def test_channels_first(trefoil):
    np.testing.assert_array_equal(fed(trefoil, PICTURE, (1, 3, 5, 7))[0], PIXELS.transpose(2, 0, 1))


def test_shrinking_averages_what_it_drops(trefoil):
    stripes = np.tile(np.uint8([255, 0, 0]), (45, 21))
    got = fed(trefoil, Image.fromarray(stripes), (1, 5, 7, 1))
    np.testing.assert_allclose(got[:, :, 1:-1], 85, atol=1)


def test_enlarging_is_bilinear(trefoil):
    expected = PICTURE.resize((21, 10), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(fed(trefoil, PICTURE, (1, 10, 21, 3))[0], expected, atol=1)


def test_mean_and_scale_give_real_values(trefoil):
    got = fed(trefoil, PICTURE, SHAPE, "--mean", "-10,20,30", "--scale", "0.5", dtype="float32")
    np.testing.assert_array_equal(got[0], (PIXELS - [-10, 20, 30]) / 2)


def test_real_values_are_quantised_and_saturate(trefoil):
    got = fed(trefoil, PICTURE, SHAPE, "--mean", "100", "--scale", "1", dtype="int8", quantization=(0.5, 3))
    np.testing.assert_array_equal(got[0], np.clip((PIXELS.astype(int) - 100) * 2 + 3, -128, 127))


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        (SHAPE, ["--mean", "1,2"], "--mean: 2 values"),
        (SHAPE, ["--scale", "nan"], "--scale: every value must be finite"),
        ((1, 640), [], "not one image"),
    ],
)
def test_an_image_that_does_not_fit_is_refused(trefoil, shape, options, cause):
    PICTURE.save("x.png")
    assert cause in trefoil.refusal(identity_model(shape), "--input", "x.png", *options)


def test_mean_is_not_ignored_for_arrays(trefoil):
    np.save("x.npy", np.float32([1]))
    assert "only to images" in trefoil.refusal(identity_model([1]), "--input", "x.npy", "--mean", "1")


@pytest.mark.parametrize("name", ["x.png", "x.bmp", "x.jpg"])
@pytest.mark.parametrize("share", [0.02, 0.9])
def test_a_truncated_image_is_refused(trefoil, name, share):
    PICTURE.resize((70, 50)).save(name)
    contents = Path(name).read_bytes()
    Path(name).write_bytes(contents[: int(len(contents) * share)])
    assert re.search("truncated image|Corrupt PNG", trefoil.refusal(identity_model(SHAPE), "--input", name))


def test_bgr_swaps_the_colours_before_each_gets_its_mean(trefoil):
    got = fed(trefoil, PICTURE, SHAPE, "--channels", "bgr", "--mean", "1,2,3", "--scale", "1", dtype="float32")
    np.testing.assert_array_equal(got[0], PIXELS[..., ::-1] - [1, 2, 3])


def test_cropping_keeps_the_middle_and_padding_adds_black(trefoil):
    np.testing.assert_array_equal(fed(trefoil, PICTURE, (1, 5, 5, 3), "--resize", "crop")[0], PIXELS[:, 1:6])
    padded = fed(trefoil, PICTURE, (1, 7, 7, 3), "--resize", "pad")
    np.testing.assert_array_equal(padded[0], np.pad(PIXELS, [(1, 1), (0, 0), (0, 0)]))
    halved = fed(trefoil, Image.new("RGB", (8, 4), "white"), (1, 4, 4, 3), "--resize", "pad")
    assert halved[0, :, :, 0].tolist() == [[0] * 4, [255] * 4, [255] * 4, [0] * 4]


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_is_applied(trefoil, name, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x010F], exif[0x0112] = "a camera", orientation
    PICTURE.save(name, exif=exif, quality=100, subsampling=0)
    got = trefoil.outputs(identity_model([1, -1, -1, 3], "uint8"), "--input", name)[0]
    np.testing.assert_allclose(got[0], ImageOps.exif_transpose(Image.open(name)), atol=2 if name == "x.jpg" else 0)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_exif_data_in_a_text_chunk_is_read(trefoil, is_compressed):
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010F], exif[0x0112] = "a camera" * 9, 6
    data = exif.tobytes()
    lines = data.hex("\n", -36)
    chunks.add_text("Raw profile type exif", f"\nexif\n{len(data):8}\n{lines}\n", zip=is_compressed)
    PICTURE.save("x.png", pnginfo=chunks)
    got = trefoil.outputs(identity_model([1, -1, -1, 3], "uint8"), "--input", "x.png")[0]
    np.testing.assert_array_equal(got[0], np.rot90(PIXELS, -1))


@pytest.mark.parametrize("exif", [b"MM\0*\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff\x12\x01\x03", b"?"])
def test_damaged_exif_data_leaves_the_picture_as_it_is(trefoil, exif):
    PICTURE.save("x.png", exif=b"Exif\0\0" + exif)
    np.testing.assert_array_equal(trefoil.outputs(identity_model(SHAPE, "uint8"), "--input", "x.png")[0][0], PIXELS)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "RGB"])
@pytest.mark.parametrize("wanted", ["RGB", "L"])
def test_transparency_is_composited_on_white(trefoil, mode, wanted):
    image = PICTURE.convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(np.linspace(0, 255, 35, dtype=np.uint8).reshape(5, 7)))
    else:
        image.info["transparency"] = image.getpixel((0, 0))
    got = fed(trefoil, image, (1, 5, 7, len(wanted)))
    expected = Image.alpha_composite(Image.new("RGBA", (7, 5), "white"), image.convert("RGBA")).convert(wanted)
    np.testing.assert_allclose(got.squeeze(), expected, atol=1.5)


def test_an_input_with_alpha_keeps_it_and_invisible_colours_do_not_bleed(trefoil):
    image = Image.fromarray(np.uint8([[[200, 0, 0, 255], [0, 255, 0, 0]]]))
    np.testing.assert_allclose(fed(trefoil, image, (1, 1, 1, 4)).ravel(), [200, 0, 0, 127.5], atol=0.5)


@pytest.mark.parametrize(
    ("dtype", "quantization", "options", "expected"),
    [
        ("float32", None, [], (PIXELS - [10, 20, 30]) / 4),
        ("float32", None, ["--scale", "1"], PIXELS),
        ("int8", (0.25, 0), [], np.minimum(PIXELS - [10, 20, 30], 127)),
        ("uint8", (1, 0), [], PIXELS),
    ],
)
def test_metadata_gives_the_normalisation(trefoil, dtype, quantization, options, expected):
    PICTURE.save("x.png")
    model = identity_model(SHAPE, dtype, quantization, about=metadata([10, 20, 30], [4]))
    assert trefoil("run", model, "--input", "x.png", *options, "--output-dir", ".").stderr == ""
    np.testing.assert_allclose(np.load("0.npy")[0], expected, rtol=1e-6)


def test_a_quantised_model_inherits_the_normalisation(trefoil):
    PICTURE.save("x.png")
    model = identity_model(SHAPE, about=metadata([127.5], [127.5]))
    trefoil("quantize", model, "--calibration", "x.png", "-o", "q.tflite", "--float-io")
    np.testing.assert_allclose(trefoil.outputs("q.tflite", "--input", "x.png")[0][0], PIXELS / 127.5 - 1, atol=2 / 255)


@pytest.mark.parametrize("about", [None, metadata([1], [2])[:30]], ids=["none", "damaged"])
@pytest.mark.parametrize("command", ["run --input", "diff --data", "quantize -o q.tflite --calibration"])
def test_an_assumed_normalisation_is_stated_once(trefoil, command, about):
    PICTURE.save("x.png")
    arguments = [*command.split(), "x.png", "--threads", "1", identity_model(SHAPE, about=about)]
    assert trefoil(*arguments).stderr.count("assumed that input 'in' takes pixel / 255") == 1
    assert trefoil(*arguments, "--scale", "1").stderr == ""


def test_unusable_metadata_is_refused(trefoil):
    PICTURE.save("x.png")
    assert "deviation is 0" in trefoil.refusal(identity_model(SHAPE, about=metadata([1], [0])), "--input", "x.png")
