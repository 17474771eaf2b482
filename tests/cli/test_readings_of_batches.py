"""The command says how it read an image, and reads a batch of like images alike."""

import csv
import json
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage
from synthetic import dice, nuclei, wavy_lines


def save(name, count, depth, seed=0):
    """Save bright discs among dark lines of this depth, and return where each lies."""
    (image, discs), lines = nuclei(count, contrast=50, seed=seed), wavy_lines((300, 340), 5, 1.6, seed)
    PIL.Image.fromarray(
        (image + 100 - depth * ndimage.gaussian_filter(lines * 1.0, 0.6)).astype(np.uint8)
    ).save(name)
    return discs, lines


def mask(name):
    return np.asarray(PIL.Image.open(name)) > 0


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_the_reading_is_in_the_message_the_report_and_the_tables(regio):
    truths = save("a.png", 14, 45)
    ran = regio("segment a.png -o m.png --report r.json --csv t.csv --summary s.csv")
    report = json.loads(Path("r.json").read_text())
    assert f"confidence {report['confidence']:.2f}" in ran.out
    for row in rows("t.csv")[0], rows("s.csv")[0]:
        assert (float(row["confidence"]), row["objects"]) == (
            report["confidence"],
            report["settings"]["objects"],
        )
        assert row["alternatives"].startswith(" ".join(report["alternatives"][0].values()))
    options = ran.err.split("try ")[1].split(",")[0].split(".")[0]
    assert regio(f"segment a.png -o other.png {options}").status == 0
    assert all(max(dice(mask(name), truth) for name in ("m.png", "other.png")) > 0.8 for truth in truths)
    assert regio("segment a.png -o again.png --settings r.json").status == 0


def test_a_close_case_is_read_as_its_batch_is(regio):
    for folder, count, depth, index in (("discs", 30, 0, 0), ("lines", 0, 45, 1)):
        Path(folder).mkdir()
        for seed in (1, 2, 3):
            save(f"{folder}/{seed}.png", count, depth, seed)
        wanted = save(f"{folder}/both.png", 14, 45)[index]
        ran = regio(f"segment {folder}/*.png -o {folder}_masks/")
        assert dice(mask(f"{folder}_masks/both.png"), wanted) > 0.8 and "differently" not in ran.out


def test_an_image_that_is_still_read_differently_is_named_on_every_run(regio):
    for seed in range(3):
        save(f"{seed}.png", 30, 0, seed)
    lines = save("odd.png", 0, 45)[1]
    save("empty.png", 0, 0)
    for _ in range(2):
        out = regio("segment *.png -o masks/").out
        assert "Read differently: odd.png (--foreground dark --objects thin). To read" in out
    assert (
        mask("masks/odd.png")[lines].mean() > 0.9 > 0.05 > mask("masks/odd.png")[~lines].mean()
        and not mask("masks/empty.png").any()
    )


def test_a_negative_control_stays_empty_under_saved_settings(regio):
    PIL.Image.fromarray(nuclei(contrast=150)[0]).save("full.png")
    PIL.Image.fromarray(nuclei(contrast=12, noise=1, seed=1)[0]).save("control.png")
    assert regio("segment full.png -o full_mask.png --report r.json").status == 0
    ran = regio("segment control.png -o m.png --settings r.json")
    assert not mask("m.png").any() and "nothing found" in ran.out and "contrast" in ran.err
