"""The manual's examples run as they are printed."""

import re
import shlex
from argparse import ArgumentParser
from importlib import import_module

import pytest
import rioxarray  # noqa: F401  (registers .rio)

from shrug_cube.bands.schema import SHARED_BANDS
from shrug_cube.simulation.landscape import landscape
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "\n".join(blocks(page, "sh|bash|shell|console")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("shrug-cube ")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    """A block that starts with "# Needs" is only compiled."""
    monkeypatch.chdir(tmp_path)
    for name, fire in (("scene.tif", True), ("before.tif", False)):
        landscape(384, fire=fire, cloud=False)[0][list(SHARED_BANDS)].rio.to_raster(name)
    names = {}
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec")
        if not block.startswith("# Needs "):
            exec(code, names)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_have_the_flags_shown(page):
    for name, *words in commands(page):
        parser = ArgumentParser(allow_abbrev=False)
        import_module(f"shrug_cube.cli.{name}").configure(parser)
        parser.parse_args(words)
