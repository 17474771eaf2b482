"""Make docs/images/napari.png by using the widget on a sample image.

xvfb-run -a -s '-screen 0 1280x900x24' python -m tests.napari.screenshot
"""

from pathlib import Path

import napari
import PIL.Image

from tests.napari.driving import User, pause

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "napari.png"


def main():
    viewer = napari.Viewer()
    viewer.window.resize(1280, 860)
    user = User(viewer, viewer.window.add_plugin_dock_widget("regio")[1])
    viewer.open_sample("regio", "coffee")
    pause(1)
    viewer.reset_view()
    user.draw("box", (10, 66), (394, 490))
    user.draw("object", (130, 140), (190, 100), (260, 102), (320, 145), (355, 205))
    user.draw("object", (160, 440), (220, 458), (290, 438), (345, 380))
    user.click(user.panel.views["densities"])
    pause(1)
    picture = PIL.Image.fromarray(viewer.window.screenshot(flash=False)).convert("RGB")
    # Five bits a channel keep the file small.
    picture.point(lambda level: level & 0xF8 | 4).save(PICTURE, optimize=True)
    viewer.close()


if __name__ == "__main__":
    main()
