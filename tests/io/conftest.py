import numpy as np
import pytest
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from scipy.spatial.transform import Rotation


@pytest.fixture
def volume():
    """Distinct values on a grid with three different sides, so that any flip or swap shows."""
    return np.arange(5 * 6 * 8, dtype=np.uint16).reshape(5, 6, 8)


@pytest.fixture
def oblique():
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("zx", [20, -10], degrees=True).as_matrix() * [0.5, 0.75, 2.0]
    affine[:3, 3] = 12.0, -40.0, 7.5
    return affine


@pytest.fixture
def ct(oblique):
    """Return a function that makes the slices of a ZYX array; `oblique` maps its XYZ indices to LPS."""

    def make(voxels, affine=oblique, **attributes):
        series, study, frame = (uid.generate_uid() for _ in range(3))
        sides = np.linalg.norm(affine[:3, :2], axis=0)
        slices = []
        for z, plane in enumerate(voxels):
            data = Dataset()
            data.file_meta = FileMetaDataset()
            data.set_pixel_data(plane, "MONOCHROME2", 8 * plane.itemsize)
            data.SOPClassUID, data.Modality, data.InstanceNumber = uid.CTImageStorage, "CT", z + 1
            data.SeriesInstanceUID, data.StudyInstanceUID, data.FrameOfReferenceUID = series, study, frame
            data.ImagePositionPatient = (affine @ [0, 0, z, 1])[:3].round(5).tolist()
            data.ImageOrientationPatient = (affine[:3, :2] / sides).T.ravel().round(7).tolist()
            data.PixelSpacing = sides[::-1].round(6).tolist()
            for keyword, value in attributes.items():
                setattr(data, keyword, value)
            slices.append(data)
        return slices

    return make


@pytest.fixture
def save_series(tmp_path):
    """Return a function that saves slices, under names that sort the wrong way, and returns the folder."""

    def save(slices, name="series"):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        for number, data in enumerate(reversed(slices)):
            data.save_as(folder / f"I{number:03d}", enforce_file_format=True)
        return folder

    return save
