from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    """The folder of real imagery."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real imagery in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def environment():
    """The Python of the separate environment that `make test` builds from tests/environments/NAME.txt."""

    def python(name):
        path = ROOT / ".venv" / "environments" / name / "bin" / "python"
        if not path.exists():
            pytest.skip(f"needs the {name} environment, which `make test` builds")
        return path

    return python
