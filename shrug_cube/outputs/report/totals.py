"""The answer at the top of the page, at each position of the slider. It comes from the tile table."""

from typing import Any

import pandas as pd

from shrug_cube.outputs.report.slider import Slider
from shrug_cube.outputs.report.wording import amount, percent

Totals = dict[str, Any]

_PARTS = {"accept": "Accepted", "review": "To review", "abstain": "Withheld", "unobserved": "Unobserved"}
_WORTH_A_WARNING = 0.05
"""Ground without an answer is warned of when it could add this share to the event."""


def _parts(amounts: dict[str, float], unit: str) -> list[dict[str, Any]]:
    whole = sum(amounts.values()) or 1
    return [
        {"key": key, "label": _PARTS.get(key, "Mapped"), "share": round(value / whole, 4)}
        | {"percent": percent(value / whole), "amount": amount(value, unit)}
        for key, value in amounts.items()
    ]


def tile_parts(table: pd.DataFrame, slider: Slider) -> list[list[dict[str, Any]]]:
    """How many tiles have each decision."""
    if "decision" not in table:
        return [[]]
    accept, review, abstain, unseen = (
        table["decision"] == w for w in ("accept", "review", "abstain", "no data")
    )
    rest = {"abstain": abstain.sum(), "unobserved": unseen.sum()}
    return [
        _parts({"accept": count, "review": (accept | review).sum() - count} | rest, "tiles")
        for count in slider.accepted(accept | review)
    ]


def area_totals(table: pd.DataFrame, slider: Slider, unit: str, event: str) -> list[Totals]:
    """The event's area, and how the ground divides."""
    columns = {str(name).removesuffix(f"_{unit}"): table[name] for name in table if name.endswith(f"_{unit}")}
    if "event" not in columns:
        top = {
            "figure": "No map",
            "caption": "in this result",
            "detail": "It has no mask layer.",
            "warning": "",
        }
        return [top | {"parts": parts} for parts in tile_parts(table, slider)]
    sums = {name: float(values.sum()) for name, values in columns.items()}
    words = "ha" if unit == "ha" else "pixels"
    unanswered = {"abstain": sums.get("withheld", 0), "unobserved": sums.get("unobserved", 0)}
    blind = sum(unanswered.values()) / sums["total"] if sums["total"] else 1
    top = {"figure": amount(sums["event"], words), "caption": event, "warning": ""}
    if blind > 1 - 1e-9:
        top |= {"figure": "No answer", "warning": "The whole area is withheld or unobserved."}
    elif sum(unanswered.values()) > _WORTH_A_WARNING * sums["event"]:
        hidden = amount(sum(unanswered.values()), words)
        top["warning"] = f"There may be more: no answer for {hidden}, {percent(blind)} of the area."
    details = []
    if sums.get("event_high"):
        details.append(f"Range {amount(sums['event_low'], '')} to {amount(sums['event_high'], words)}.")
    if sums.get("already_there"):
        details.append(f"Another {amount(sums['already_there'], words)} were already there.")
    if "accepted" not in columns:
        ground = {"mapped": sums["total"] - sum(unanswered.values())} | unanswered
        return [top | {"detail": " ".join(details), "parts": _parts(ground, words)}]
    out = []
    grounds = slider.accepted(columns["accepted"] + columns["review"])
    events = slider.accepted(columns["event"])
    for accepted, sure in zip(grounds, events, strict=True):
        ground = {"accept": accepted, "review": sums["accepted"] + sums["review"] - accepted} | unanswered
        split = f"{amount(sure, words)} accepted, {amount(sums['event'] - sure, words)} to review."
        detail = " ".join([split] * (sums["event"] > 0) + details)
        out.append(top | {"detail": detail, "parts": _parts(ground, words)})
    return out
