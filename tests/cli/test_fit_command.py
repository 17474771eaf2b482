"""``regio fit``, and ``--model FILE``."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from painting import field, scores, strokes
from synthetic import dice

from regio import load_model, partition, read, write

GREEN, RED, BLUE = (0, 255, 0, 255), (255, 0, 0, 255), (0, 0, 255, 255)


def save(name, array):
    Path(name).parent.mkdir(exist_ok=True)
    PIL.Image.fromarray(np.asarray(array, np.uint8)).save(name)


@pytest.fixture
def truths(regio):
    found = {}
    for seed, name in enumerate(("plate/smith", "plate/jones", "other")):
        image, found[name] = field(seed=seed)
        save(f"{name}.png", image)
    return found


def painted(name, truth, *colours):
    save(f"{name}_strokes.png", np.array([(0, 0, 0, 0), *colours])[strokes(truth)])


def test_paint_two_and_segment_a_plate(regio, truths):
    painted("plate/smith", truths["plate/smith"], GREEN, RED, RED)
    painted("plate/jones", truths["plate/jones"], (0, 0, 0, 0), RED, RED)  # its only colour is still the rest
    ran = regio("fit plate/*.png --seeds {name}_strokes.png -o discs.regio")
    assert ran.out.startswith("2 images -> discs.regio: regions 1, 2,"), ran.err
    text = Path("discs.regio").read_text()
    assert not any(word in text for word in ("smith", "jones", "plate", ".png"))

    ran = regio(
        "segment other.png plate/jones.png -o masks/ --model discs.regio --report reports/ --csv all.csv"
    )
    assert "2 segmented" in ran.out and "confidence 0.9" in ran.out, ran.err
    mask = read("masks/other.png").array > 0
    assert dice(mask, truths["other"] == 1) > 0.9

    regio("fit plate/smith.png --seeds plate/smith_strokes.png -o discs.regio").assert_refused("--force")
    regio("segment other.png -o x.png --model discs.regio --report discs.regio --force").assert_refused()
    regio("fit plate/smith.png --seeds plate/smith_strokes.png -o discs.regio --force")
    assert "skipped, already" not in regio("segment other.png -o masks/ --model discs.regio").out
    Path("discs.regio").unlink()  # a report holds its model
    assert regio("segment other.png -o same.png --settings reports/other.json").status == 0
    assert np.array_equal(read("same.png").array > 0, mask)


def test_segments_are_matched_by_name_which_the_model_does_not_keep(regio, truths):
    for name, order in (("plate/smith", [0, 1, 2, 3]), ("plate/jones", [0, 3, 1, 2])):
        seeds = np.array(order, np.uint8)[strokes(truths[name])]
        names = dict(zip(order[1:], ("Smith's tumour", "rest", "wall"), strict=True))
        everywhere = partition(seeds * 1.0, seeds=seeds, connected=False, names=names)
        write(f"{name}.seg.nrrd", type(everywhere)(**vars(everywhere) | {"regions": seeds}))
    assert regio("fit plate/smith.png plate/jones.png --seeds {name}.seg.nrrd -o a.regio").status == 0
    assert load_model("a.regio").names == ()
    ran = regio(
        "partition other.png -o regions.png --model a.regio --names x,y,z --report r.json --overlay o.png"
    )
    assert ran.out.startswith("other.png -> regions.png: x ") and "confidence" in ran.out, ran.err
    assert min(scores(read("regions.png").array, truths["other"])) > 0.85
    assert json.loads(Path("r.json").read_text())["confidence"] > 0.7


def test_mistakes_get_one_line(regio, truths):
    save("s.png", strokes(truths["other"]))
    regio("fit other.png plate/smith.png --seeds s.png -o a.regio").assert_refused("{name}")
    regio("fit other.png --seeds s.png -o a.png").assert_refused(".regio")
    regio("fit other.png --seeds {name}_s.png -o a.regio").assert_refused("other_s.png")
    regio("segment other.png -o m.png --model gausian").assert_refused("gaussian", "regio fit")
    regio("segment other.png -o m.png --model s.png").assert_refused("not a regio model")
    assert regio("fit other.png --seeds s.png -o a.regio --names a,b,c").out.count("a, b, c") == 1
    regio("segment other.png -o m.png --model a.regio --window 9").assert_refused("--window")
    save("rgb.png", np.random.default_rng(0).integers(255, size=(20, 20, 3)))
    regio("segment rgb.png -o m.png --model a.regio").assert_refused("3 channels")
    assert not Path("m.png").exists()
