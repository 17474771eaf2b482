from dataclasses import replace
from itertools import permutations

import nibabel as nib
import nrrd
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from PIL import ImageDraw
from scipy import ndimage
from skimage import data

from regio import Geometry, Image, InputError
from regio.io import read, read_mask, read_membership, read_seeds, write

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
        picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])  # PASCAL VOC's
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


SEEDS = np.zeros((120, 160), np.uint8)
SEEDS[20:24, 30:90], SEEDS[90:93, 10:150] = 1, 2


@pytest.mark.filterwarnings("ignore:.*read by its colours")
@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize(
    "colours",
    [
        ((0, 0, 0), GREEN, RED),
        ((0, 0, 0), RED, BLUE),
        ((0, 0, 0), (255, 255, 255), BLUE),
        ((255, 255, 255), RED, (0, 0, 0)),
        ((0, 0, 0), (1, 1, 1), (2, 2, 2)),
    ],
)
def test_the_order_of_a_palette_does_not_change_the_seeds(tmp_path, name, order, colours):
    picture = Pillow.fromarray(np.argsort(order).astype(np.uint8)[SEEDS])
    picture.putpalette([value for index in order for value in colours[index]])
    picture.save(tmp_path / name)
    assert_array_equal(read_seeds(tmp_path / name, SCAN), SEEDS)


def test_indices_count_where_colours_say_nothing_and_are_mentioned_where_they_disagree(tmp_path):
    picture = Pillow.fromarray(SEEDS)
    picture.putpalette([0, 0, 0, *BLUE, 0, 255, 255])
    picture.save(tmp_path / "a.png")
    assert_array_equal(read_seeds(tmp_path / "a.png", SCAN), SEEDS)
    picture.putpalette([0, 0, 0, *RED, *GREEN])
    picture.save(tmp_path / "a.png")
    with pytest.warns(UserWarning, match="read by its colours"):
        assert_array_equal(read_seeds(tmp_path / "a.png", SCAN) == 1, SEEDS == 2)


def test_a_mask_from_fiji_is_its_white_whatever_its_lut(tmp_path):
    mask = (SEEDS > 0) * np.uint8(255)
    tifffile.imwrite(
        tmp_path / "a.tif", mask, photometric="miniswhite", description="ImageJ=1.54f\n", metadata=None
    )
    picture = Pillow.fromarray(mask)
    picture.putpalette(np.arange(256)[::-1].repeat(3).tolist())
    picture.save(tmp_path / "a.png")
    for name in ("a.tif", "a.png"):
        assert_array_equal(read_mask(tmp_path / name, SCAN), SEEDS > 0)
        assert_array_equal(read_seeds(tmp_path / name, SCAN.geometry), SEEDS > 0)


@pytest.mark.parametrize("levels", [(2, 1), (-1, 1), (85, 170)])
def test_labels_with_no_zero_are_no_mask(tmp_path, levels):
    np.save(tmp_path / "a.npy", np.where(SEEDS > 0, *levels))
    with pytest.raises(InputError, match="no zeros"):
        read_mask(tmp_path / "a.npy", SCAN)
    np.save(tmp_path / "a.npy", np.full(SEEDS.shape, levels[1]))
    assert read_mask(tmp_path / "a.npy", SCAN).all()


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("values", "seeds"),
    [
        (SEEDS.astype(np.uint16), SEEDS),
        (SEEDS.astype(np.float32), SEEDS),
        ((SEEDS == 1) * np.uint16(65535), SEEDS == 1),
        ((SEEDS == 1) * np.uint16(255), SEEDS == 1),
        ((SEEDS == 1) * np.int32(7), SEEDS == 1),
        ((SEEDS != 1) * np.uint8(255), SEEDS == 1),
    ],
)
def test_prompts_mean_the_same_in_chunks(tmp_path, lazy, values, seeds):
    pytest.importorskip("dask")
    np.save(tmp_path / "a.npy", values)
    assert_array_equal(read_seeds(tmp_path / "a.npy", SCAN, lazy=lazy), seeds)
    for reader in (read_mask, read_membership):
        found = reader(tmp_path / "a.npy", SCAN, lazy=lazy)
        assert isinstance(found, np.ndarray) != lazy
        assert_array_equal(found, values != 0)


class TestSegmentations:
    SEEDS = np.zeros((12, 14, 9), np.uint8)
    SEEDS[3:5, 4:7, 2], SEEDS[8, 5:11, 3:6] = 1, 2

    @pytest.fixture
    def scan(self, tmp_path, oblique):
        nib.save(nib.Nifti1Image(np.zeros(self.SEEDS.shape, np.int16), oblique), tmp_path / "scan.nii")
        return read(tmp_path / "scan.nii")

    @pytest.fixture
    def save(self, tmp_path, oblique):
        """Save a crop, or a list of its layers, whose first voxel lies at an index of the scan."""

        def save(values, start, segments=(), name="a.seg.nrrd", steps=(1, 1, 1)):
            directions = (oblique[:3, :3] * steps).T
            header = {"space": "RAS", "space origin": (oblique @ [*start, 1])[:3], "kinds": ["domain"] * 3}
            if isinstance(values, list):
                directions = np.vstack([np.full(3, np.nan), directions])
                header["kinds"].insert(0, "list")
            for number, fields in enumerate(segments):
                header |= {f"Segment{number}_{key}": str(v) for key, v in {"ID": number, **fields}.items()}
            nrrd.write(str(tmp_path / name), np.uint8(values), {**header, "space directions": directions})
            return tmp_path / name

        return save

    @pytest.mark.parametrize("name", ["a.seg.nrrd", "a.nrrd"])
    def test_a_crop_is_put_in_its_place(self, scan, save, name):
        crop = self.SEEDS[3:9, 4:11, 2:6]
        assert_array_equal(read_seeds(save(crop, (3, 4, 2), name=name), scan), self.SEEDS)
        mirrored = save(crop[::-1], (8, 4, 2), name=name, steps=(-1, 1, 1))
        assert_array_equal(read_seeds(mirrored, scan), self.SEEDS)
        assert_array_equal(read_mask(save(crop[..., :1], (3, 4, 2), name=name), scan), self.SEEDS == 1)
        for start, steps in (((3.5, 4, 2), 1), ((3, 4, 2), 0.5), ((40, 4, 2), 1)):
            with pytest.raises(InputError, match="another grid"):
                read_seeds(save(crop, start, name=name, steps=steps), scan)

    def test_only_a_segmentation_may_reach_past_the_image(self, scan, save):
        assert_array_equal(read_seeds(save(np.pad(self.SEEDS, 1), (-1, -1, -1)), scan), self.SEEDS)
        with pytest.raises(InputError, match="another grid"):
            read_seeds(save(np.pad(self.SEEDS, 1), (-1, -1, -1), name="a.nrrd"), scan)

    def test_a_smaller_mask_at_the_default_origin_is_no_crop(self, tmp_path):
        nib.save(nib.Nifti1Image(self.SEEDS[:9], np.eye(4)), tmp_path / "a.nii")
        with pytest.raises(InputError, match="another grid"):
            read_mask(tmp_path / "a.nii", Geometry(self.SEEDS.shape, "XYZ", (1, 1, 1), "mm", np.eye(4)))

    @pytest.mark.parametrize("segments", [[{}, {}], [{"Layer": n, "LabelValue": 1} for n in (0, 1)]])
    def test_layers_are_joined_and_where_they_overlap_is_unknown(self, scan, save, segments):
        layers = [self.SEEDS == 1, self.SEEDS == 2]
        layers[0][6, 6, 6] = layers[1][6, 6, 6] = True
        path = save([layer[3:, 4:] for layer in layers], (3, 4, 0), segments)
        assert_array_equal(read_seeds(path, scan), self.SEEDS)
        assert_array_equal(read_mask(path, scan), layers[0] | layers[1])

    @pytest.mark.parametrize(
        ("values", "segments"),
        [
            ((0, 1, 3), [{"LabelValue": 1}, {"LabelValue": 3}]),
            ((0, 1, 2), [{"LabelValue": 2}, {"LabelValue": 1}]),
            ((0, 2, 1), [{"LabelValue": 1, "Name": "Background"}, {"LabelValue": 2, "Name": "tumour"}]),
        ],
    )
    def test_which_segment_is_the_background(self, scan, save, values, segments):
        assert_array_equal(
            read_seeds(save(np.take(values, self.SEEDS), (0, 0, 0), segments), scan), self.SEEDS
        )
