import pytest
from painting import field, strokes

import regio


@pytest.fixture(scope="session")
def model():
    images, truths = zip(field(seed=0), field(seed=1), strict=True)
    return regio.fit(images, [*map(strokes, truths)], spacing=(1, 1))
