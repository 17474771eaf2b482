import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from PIL import ImageOps

from regio import InputError
from regio.io import TooLargeError, describe, limits, read

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (6, 9), np.uint8)
RGB = RNG.integers(0, 256, (6, 9, 3), np.uint8)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".webp"])
def test_colour_is_read_whatever_the_name_and_print_size(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    Pillow.fromarray(RGB).save(path, lossless=True, dpi=(300, 300))
    image = read(path.rename(tmp_path / "a.jpg"))
    assert_array_equal(image.array, RGB)
    assert (image.axes, image.channel_axis, image.rgb, image.spacing) == ("YXC", 2, True, None)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_keeps_16_bits_and_alpha_becomes_validity(tmp_path, channels):
    samples = RNG.integers(1, 2**16, (6, 9, channels), np.uint16)
    samples[0, :, -1] = 0
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(samples))
    image = read(tmp_path / "a.png")
    assert_array_equal(image.array, samples[..., :3] if channels > 2 else samples[..., 0])
    assert_array_equal(image.valid, None if channels % 2 else samples[..., -1] > 0)


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
def test_palette_gives_colours_not_indices(tmp_path, suffix):
    picture = Pillow.fromarray(GREY)
    picture.putpalette(np.arange(256)[::-1].repeat(3).tolist())
    picture.save(tmp_path / f"a{suffix}")
    assert_array_equal(read(tmp_path / f"a{suffix}").array, 255 - GREY)


def test_transparent_colour_key(tmp_path):
    Pillow.fromarray(GREY).save(tmp_path / "a.png", transparency=int(GREY[2, 3]))
    assert_array_equal(read(tmp_path / "a.png").valid, GREY[2, 3] != GREY)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_orientation_gives_the_displayed_picture(tmp_path, suffix, orientation):
    exif, path = Pillow.Exif(), tmp_path / f"a{suffix}"
    exif[274] = orientation
    Pillow.fromarray(RGB).save(path, exif=exif)
    with Pillow.open(path) as picture:
        displayed = np.asarray(ImageOps.exif_transpose(picture))
    assert_array_equal(read(path).array, displayed)
    assert describe(path).shape == displayed.shape


def test_second_picture_in_a_phone_jpeg_is_no_frame(tmp_path):
    preview = Pillow.new("RGB", (3, 2))
    Pillow.fromarray(RGB).save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview])
    assert read(tmp_path / "a.jpg").array.shape == RGB.shape


def test_animation_needs_a_frame(tmp_path):
    Pillow.fromarray(GREY).save(tmp_path / "a.png", save_all=True, append_images=[Pillow.fromarray(~GREY)])
    with pytest.raises(InputError, match="--frame"):
        read(tmp_path / "a.png")
    assert_array_equal(read(tmp_path / "a.png", frame=1).array, ~GREY)


def test_channel_and_spacing_options(tmp_path):
    Pillow.fromarray(RGB).save(tmp_path / "a.png")
    image = read(tmp_path / "a.png", channel=1, spacing=(2, 3), units="microns")
    assert_array_equal(image.array, RGB[..., 1])
    assert (image.axes, image.rgb, image.spacing, image.units) == ("YX", False, (2, 3), "um")


@pytest.mark.parametrize(
    "options", [{"channel": 3}, {"frame": 1}, {"series": 1}, {"spacing": (1, 0)}, {"spacing": (1, 1, 1)}]
)
def test_bad_option_is_named(tmp_path, options):
    Pillow.fromarray(RGB).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        read(tmp_path / "a.png", **options)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "not exist"), (b"", "empty"), (b"<p>", "not an image")]
)
def test_what_is_no_image(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.png")


def test_size_limit_follows_memory(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    Pillow.new("1", (20_000, 20_000)).save(path, compress_level=1)
    assert describe(path).shape == (20_000, 20_000)
    monkeypatch.setattr(limits, "available_memory", lambda: 19 * 10**9)
    with pytest.raises(TooLargeError, match=r"OUT\.zarr.*lazy=True"):
        read(path)
    monkeypatch.setattr(limits, "available_memory", lambda: 20 * 10**9)
    assert limits.max_voxels() > 20_000**2


@pytest.mark.parametrize(
    ("line", "folder", "limit", "usage", "cache"),
    [
        ("0::/job/step", "job", "memory.max", "memory.current", "inactive_file"),
        ("4:memory:/job", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_limit_of_an_enclosing_control_group(tmp_path, monkeypatch, line, folder, limit, usage, cache):
    (tmp_path / folder).mkdir()
    for name, text in {limit: "1000", usage: "700", "memory.stat": f"{cache} 200"}.items():
        (tmp_path / folder / name).write_text(text + "\n")
    (tmp_path / "cgroup").write_text(line + "\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "cgroup")
    assert limits.available_memory() == 500


def test_a_png_imports_no_other_library(tmp_path):
    Pillow.fromarray(GREY).save(tmp_path / "a.png")
    script = "import sys, regio.io as io; io.write('b.png', io.read('a.png')); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert not {"scipy", "skimage", "nibabel", "pydicom", "zarr", "matplotlib", "dask"} & set(loaded)
