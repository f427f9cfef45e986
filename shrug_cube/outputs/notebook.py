"""What a notebook shows of a model and of an evaluation."""

from typing import TYPE_CHECKING

from shrug_cube.outputs.report.evaluations import measures, model_totals
from shrug_cube.outputs.report.page import TEMPLATES
from shrug_cube.outputs.report.provenance import in_words
from shrug_cube.outputs.report.wording import heading

if TYPE_CHECKING:
    from shrug_cube.analysis.evaluation import Evaluation
    from shrug_cube.model.model import Model

_LONG = ("fingerprints", "locations")


def model_html(model: Model) -> str:
    """What the model maps, what it takes, what it promises, and how it was trained and measured."""
    manifest = model.manifest
    rows = [
        ("Maps", model.event),
        ("Bands", ", ".join(model.bands)),
        ("Pixel size", "{:g} to {:g} m".format(*manifest.resolution) if manifest.resolution else "any"),
        ("A tile fails", f"below an F1 of {manifest.failure_f1:g}"),
        ("Promise", model.guarantee()),
        ("Checksum", model.checksum[:12]),
    ]
    sections = {
        title: [(heading(name), in_words(value)) for name, value in recorded.items() if name not in _LONG]
        for title, recorded in (("Measured quality", manifest.quality), ("Training", manifest.training))
    }
    return TEMPLATES.get_template("model.html").render(name=model.name, rows=rows, sections=sections)


def evaluation_html(evaluation: Evaluation) -> str:
    """For each model, how often its accepted tiles fail; then all their measures."""
    headlines = {}
    for name in evaluation.attrs:
        _, slider, totals = model_totals(evaluation, name)
        headlines[name] = totals[slider.start]
    return TEMPLATES.get_template("evaluation.html").render(headlines=headlines, summary=measures(evaluation))
