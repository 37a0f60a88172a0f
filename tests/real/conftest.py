import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import WORK, Releases


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every release, torch, large downloads")
    parser.addoption("--wheels", help="for `-m gpu`: install only from this folder")
    parser.addoption(
        "--system-site-packages", action="store_true", help="for `-m gpu`: use this Python's torch"
    )
    parser.addoption("--seed", type=int, default=1, help="for the differential test")
    parser.addoption("--programs", type=int, help="how many the differential test generates")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a Hopper GPU, and runs only with `-m gpu`")


def pytest_collection_modifyitems(config, items):
    if "gpu" not in config.getoption("markexpr"):
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]
    elif not shutil.which("nvidia-smi"):
        raise pytest.UsageError("these tests need a GPU, and nvidia-smi was not found")
    if not config.getoption("--full"):
        items[:] = [item for item in items if "full" not in item.keywords]


@pytest.fixture(scope="session", autouse=True)
def private_cache():
    """Releases that the developer has recorded must not change the results."""
    os.environ["DSLCHECK_CACHE_DIR"] = str(WORK / "cache")


@pytest.fixture(scope="session")
def releases():
    return Releases()


@pytest.fixture(scope="session")
def installing(pytestconfig):
    """The options that give `verify` its environments on a GPU node, which may have no network."""
    options = ["--env", "4.5.2/cu12,4.9.0/cu12"]
    if wheels := pytestconfig.getoption("--wheels"):
        options += ["--wheels", Path(wheels).resolve()]
    if pytestconfig.getoption("--system-site-packages"):
        options += ["--system-site-packages", "--python", sys.executable]
    return options
