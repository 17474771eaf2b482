from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from PIL import ImageDraw
from scipy import ndimage
from skimage import data

from regio import Geometry, Image, InputError
from regio.io import read_mask, read_membership, read_seeds, write

PHOTO = Image(data.chelsea()[::2, ::2][:120, :160], "YXC", 2, rgb=True)
SCAN = Image(data.camera()[::3, ::3][:120, :160].astype(np.float32) * 9 - 1000, "YX")
LINES = ([(50, 40), (80, 70), (110, 50)], [(10, 110), (8, 10), (150, 14)])
GREEN, RED, BLUE, YELLOW = (34, 177, 76), (237, 28, 36), (0, 0, 255), (255, 242, 0)


def cover(line, width=3):
    """Return an anti-aliased stroke as opacity from 0 to 255."""
    large = Pillow.new("L", (640, 480))
    ImageDraw.Draw(large).line([(4 * x, 4 * y) for x, y in line], fill=255, width=4 * width)
    return large.reduce(4)


def paint(canvas, colours, width=3):
    canvas = canvas.convert("RGBA")
    for line, colour in zip((*LINES, [(60, 100), (140, 100)]), colours, strict=False):
        layer = Pillow.new("RGBA", canvas.size, colour)
        layer.putalpha(cover(line, width))
        canvas.alpha_composite(layer)
    return canvas


def assert_follows_lines(seeds, width=3):
    for label, line in enumerate(LINES, start=1):
        opacity = np.asarray(cover(line, width))
        assert (seeds[opacity > 200] == label).mean() > 0.7
        assert ndimage.binary_dilation(opacity > 0)[seeds == label].all()


CANVASES = {
    "white": (PHOTO, Pillow.new("RGB", (160, 120), "white")),
    "black": (SCAN, Pillow.new("RGB", (160, 120))),
    "photo": (PHOTO, Pillow.fromarray(PHOTO.array)),
    "windowed": (SCAN, Pillow.fromarray((SCAN.array / 4 + 100).clip(0, 255).astype(np.uint8))),
}


@pytest.mark.parametrize("canvas", CANVASES)
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("width", [2, 6])
@pytest.mark.parametrize("colours", [(GREEN, RED), (RED, BLUE), (YELLOW, BLUE)])
def test_painted_strokes(tmp_path, canvas, name, width, colours):
    image, picture = CANVASES[canvas]
    paint(picture, colours, width).convert("RGB").save(tmp_path / name, quality=80)
    assert_follows_lines(read_seeds(tmp_path / name, image), width)


@pytest.mark.parametrize(
    ("page", "colours"),
    [
        ((0, 0, 0, 0), (GREEN, RED)),
        ((0, 0, 0, 0), ("white", "black")),
        ("black", ("white", RED)),
        ("grey", ("white", "black")),
    ],
)
def test_layers_and_strokes_without_hue(tmp_path, page, colours):
    paint(Pillow.new("RGBA", (160, 120), page), colours).save(tmp_path / "a.png")
    assert_follows_lines(read_seeds(tmp_path / "a.png", SCAN))


def test_palette_from_a_paint_program_is_read_by_colour(tmp_path):
    picture = Pillow.fromarray(
        np.uint8(2 * (np.asarray(cover(LINES[0])) > 127) + (np.asarray(cover(LINES[1])) > 127))
    )
    picture.putpalette([255, 255, 255, *RED, *GREEN])
    picture.save(tmp_path / "a.png")
    assert_follows_lines(read_seeds(tmp_path / "a.png", PHOTO))


@pytest.mark.parametrize("colours", [(), (GREEN, RED, BLUE), (BLUE, "cyan")])
def test_ambiguous_painting(tmp_path, colours):
    paint(CANVASES["white"][1], colours).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="Paint the object green"):
        read_seeds(tmp_path / "a.png", PHOTO)


@pytest.mark.parametrize("style", ["grey", "rgb", "palette"])
def test_labels(tmp_path, volume, style):
    labels = (volume[0] % 3).astype(np.uint8)
    picture = Pillow.fromarray(labels)
    if style == "palette":
        picture.putpalette([0, 0, 0, *RED, *GREEN])
    (picture.convert("RGB") if style == "rgb" else picture).save(tmp_path / "a.png")
    assert_array_equal(read_seeds(tmp_path / "a.png", Image(volume[0], "YX")), labels)
    write(tmp_path / "a.png", labels + 1)
    with pytest.raises(InputError, match="up to 3"):
        read_seeds(tmp_path / "a.png", Image(volume[0], "YX"))


@pytest.mark.parametrize("colours", [("black", "white"), ("white", "black"), ("black", RED), ("white", RED)])
def test_one_colour_marks_the_object(tmp_path, colours):
    stroke = np.asarray(cover(LINES[0])) > 127
    picture = Pillow.new("RGB", (160, 120), colours[0])
    picture.paste(colours[1], mask=Pillow.fromarray(stroke))
    picture.save(tmp_path / "a.png")
    assert_array_equal(read_seeds(tmp_path / "a.png", PHOTO), stroke)


@pytest.mark.parametrize("style", ["jpeg", "black on nothing", "red on white", "red on black"])
def test_painted_masks(tmp_path, style):
    mask = np.asarray(cover(LINES[0], 12)) > 127
    page, ink = {
        "jpeg": ("black", "white"),
        "black on nothing": ((0, 0, 0, 0), "black"),
        "red on white": ("white", "red"),
        "red on black": ("black", "red"),
    }[style]
    picture = Pillow.new("RGB" if style == "jpeg" else "RGBA", (160, 120), page)
    picture.paste(ink, mask=Pillow.fromarray(mask))
    path = tmp_path / ("a.jpg" if style == "jpeg" else "a.png")
    picture.save(path)
    assert_array_equal(read_mask(path, PHOTO.geometry), mask)


def test_labels_are_a_membership_of_ones(tmp_path, volume):
    write(tmp_path / "a.tif", volume)
    assert_array_equal(read_membership(tmp_path / "a.tif", Geometry(volume.shape, "ZYX")), volume > 0)


def test_reoriented_mask_is_turned_back(tmp_path, oblique):
    mask = np.random.default_rng(0).random((6, 6, 6)) < 0.5
    turned = nib.Nifti1Image(mask.astype(np.uint8), oblique).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nib.save(turned, tmp_path / "a.nii")
    geometry = Geometry(mask.shape, "XYZ", (500, 750, 2000), "um", np.diag([1e3, 1e3, 1e3, 1]) @ oblique)
    assert_array_equal(read_mask(tmp_path / "a.nii", geometry), mask)
    shifted = geometry.affine.copy()
    shifted[:, 3] += shifted[:, 0]
    with pytest.raises(InputError, match=r"another grid.*1\.0 voxels"):
        read_mask(tmp_path / "a.nii", replace(geometry, affine=shifted))


def test_without_world_coordinates_axes_meet_by_name(tmp_path, volume):
    mask = volume % 7 == 1
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", mask.astype(np.uint8), imagej=True, metadata=metadata)
    geometry = Geometry((8, 6, 5), "XYZ", (0.001, 0.001, 0.002), "mm")
    assert_array_equal(read_mask(tmp_path / "a.tif", geometry), mask.T)
    with pytest.raises(InputError, match="voxels of"):
        read_mask(tmp_path / "a.tif", replace(geometry, spacing=(0.001, 0.001, 0.003)))
    with pytest.raises(InputError, match="shape"):
        read_mask(tmp_path / "a.tif", Geometry((5, 8, 6), "ZYX"))
