import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the samples that tests generate out of the user's cache."""
    os.environ["NODEPREDICT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and yardsticks, which is not part of the project."""
    if not os.environ.get("NODEPREDICT_SHARED"):
        pytest.skip("NODEPREDICT_SHARED is not set")
    return Path(os.environ["NODEPREDICT_SHARED"]).resolve()


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def yardsticks(shared):
    spec = importlib.util.spec_from_file_location("yardsticks", shared / "yardsticks.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def leica(tmp_path):
    """A Leica scan at 0.5 µm, with two small regions on a canvas of 2000 × 1000 pixels."""
    import numpy as np
    import tifffile

    views_nm = [(10**6, 500_000, 0, 0), (80_000, 48_000, 300_000, 100_000)]
    views_nm += [(80_000, 48_000, 600_000, 250_000)]
    images = "".join(
        f'<image><pixels><dimension sizeX="160" sizeY="96" r="0" ifd="{ifd}"/></pixels>'
        '<view sizeX="{}" sizeY="{}" offsetX="{}" offsetY="{}"/>'.format(*view)
        + "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>"
        "<illuminationSettings><illuminationSource>brightfield</illuminationSource>"
        "</illuminationSettings></scanSettings></image>"
        for ifd, view in enumerate(views_nm)
    )
    xml = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="1000000" sizeY="500000">{images}</collection></scn>'
    )
    with tifffile.TiffWriter(tmp_path / "a.scn") as tiff:
        for rgb in np.random.default_rng(0).integers(100, 256, (3, 96, 160, 3), np.uint8):
            options = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}
            tiff.write(rgb, tile=(32, 32), description=xml, metadata=None, **options)
    return tmp_path / "a.scn"
