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
