import pytest

from shrug_cube.simulation.landscape import landscape


@pytest.fixture(scope="session")
def scene():
    """A simulated cube with ragged tiles, and its truth."""
    cube, truth = landscape(480)
    return cube.isel(y=slice(401), x=slice(470)), truth.isel(y=slice(401), x=slice(470))


@pytest.fixture(scope="session")
def cube(scene):
    return scene[0]


@pytest.fixture(scope="session")
def scored(cube):
    return cube.shrug.score("burn-scar").compute()
