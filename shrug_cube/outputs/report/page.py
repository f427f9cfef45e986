"""Fill the page's template, with its scripts and styles inside."""

from importlib.metadata import distribution
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from shrug_cube import __version__
from shrug_cube.core.layers import Decision, reason_words
from shrug_cube.errors import OutputError
from shrug_cube.outputs.pictures.palette import COLOURS, STRIPE
from shrug_cube.outputs.report.wording import REASONS, SIGNALS
from shrug_cube.staging import whole_file

BUDGET = 8_000_000
"""Bytes for pictures and tables. With BokehJS and our own code, the page stays under 10 MB."""

ASSETS = Path(__file__).parent / "assets"
TEMPLATES = Environment(
    loader=FileSystemLoader(ASSETS),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}

_SCRIPTS = ("common.js", "map.js", "tile.js", "queue.js", "charts.js", "page.js")


def _inline(*paths: Any) -> Markup:
    return Markup("\n".join(path.read_text(encoding="utf-8") for path in paths))


def render(data: dict[str, Any], **context: Any) -> str:
    """The page. ``data`` goes to its script and ``context`` to its template."""
    # Read, not imported: importing Bokeh would take longer than scoring a small chip.
    library = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    colours = {kind.name.lower(): COLOURS["decision"][kind] for kind in Decision} | {"stripe": STRIPE}
    reasons = [[int(flag), reason_words(flag), text] for flag, text in REASONS.items()]
    return TEMPLATES.get_template("page.html").render(
        data=data | {"colours": colours, "reasons": reasons, "signals": SIGNALS},
        library=_inline(library / "bokeh.min.js", library / "bokeh-api.min.js"),
        script=_inline(*(ASSETS / name for name in _SCRIPTS)),
        style=_inline(ASSETS / "page.css"),
        version=__version__,
        **context,
    )


def destination(path: str | PathLike[str]) -> Path:
    """Where a page goes: ``report.html`` in a folder. No other kind of file is ever replaced by one."""
    path = Path(path).expanduser()
    if path.is_dir():
        return path / "report.html"
    if path.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"A report is a web page, but {path} does not end in .html. Name it so.")
    return path


def write(html: str, path: Path) -> Path:
    with whole_file(path) as temporary:
        temporary.write_text(html, encoding="utf-8")
    return path
