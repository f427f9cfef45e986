"""``.shrug`` on every Dataset and DataArray: each method is a plain function that takes the cube first."""

from importlib import import_module
from types import MethodType
from typing import Any

import xarray as xr


class _Method:
    """The function of this name in ``module``, imported on first use and bound to the cube."""

    def __init__(self, module: str) -> None:
        self.module = module

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, accessor: "ShrugAccessor | None", owner: type) -> Any:
        function = getattr(import_module(f"shrug_cube.{self.module}"), self.name)
        return function if accessor is None else MethodType(function, accessor._cube)


@xr.register_dataset_accessor("shrug")
@xr.register_dataarray_accessor("shrug")
class ShrugAccessor:
    """Operators on a cube of imagery, and tables, pictures and files of a result."""

    def __init__(self, cube: xr.Dataset | xr.DataArray) -> None:
        self._cube = cube

    match = _Method("bands.matching")
    embed = _Method("operators.scoring")
    predict = _Method("operators.scoring")
    ood = _Method("operators.scoring")
    score = _Method("operators.scoring")

    compare = _Method("operators.change")
    composite = _Method("operators.composite")
    tiles = _Method("operators.tables")
    scenes = _Method("operators.tables")
    areas = _Method("operators.areas")
    polygons = _Method("operators.polygons")

    plot = _Method("outputs.pictures.plots")
    report = _Method("outputs.report")
    save = _Method("outputs.storage.saving")
