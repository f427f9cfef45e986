"""Many dates into one answer, a date at a time, so that memory does not grow with their number.

A sighting stands unless a better look later finds nothing there; two in a row stand regardless. So a flood
on one accepted date is kept, and what one doubtful date shows is not. A scar lasts: even an accepted
sighting falls if an equally good look finds nothing within ``LASTS_DAYS``.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from shrug_cube.core.layers import Decision, Layer, Mask, Quality, Reason
from shrug_cube.core.looks import Grade, flagged_pixels, grades, mix, verdicts, withhold
from shrug_cube.core.tallies import Layers, answered_pixels, cropped_cores, event_pixels

COMPOSITE_LAYERS: dict[str, Layer] = {
    "latest": Layer("latest accepted state of the event", "uint8", Mask.NO_DATA, classes=Mask),
    "first_seen": Layer("date on which the event was first seen, as YYYYMMDD", "int32", 0),
    "last_look": Layer("date of the latest state, as YYYYMMDD", "int32", 0),
    "clear_looks": Layer("dates on which the ground was seen and mapped", "uint16", 0),
    "sightings": Layer("dates on which the event was mapped", "uint16", 0),
}
"""What a composite adds."""

LASTS_DAYS = 32

DISPUTED_RISK = 0.49
"""Where dates contradict each other no calibrated risk exists. This is the highest short of abstaining."""


@dataclass(frozen=True)
class History:
    """What the dates so far say of each pixel."""

    sighting: Layers
    """The best look that showed the event."""
    absence: Layers
    """The best look that did not."""
    latest: Layers
    standing: NDArray[np.uint8]
    """The grade of the best sighting that no later look has refuted, or 0."""
    standing_day: NDArray[np.int32]
    streak: NDArray[np.uint16]
    confirmed: NDArray[np.bool_]
    disputed: NDArray[np.bool_]
    first_seen: NDArray[np.int32]
    clear_looks: NDArray[np.uint16]
    sightings: NDArray[np.uint16]


def add_look(
    past: History | None, look: Layers, offsets: tuple[int, int], day: date | None, lasting: bool
) -> History:
    """The history after one more date, which must be later than the others. ``past`` is left as it was."""
    grade, seen = grades(look), event_pixels(look)
    answered = grade >= Grade.FLAGGED.value
    stamp, ordinal = (int(f"{day:%Y%m%d}"), day.toordinal()) if day else (0, 0)
    state = {"grade": grade, "event": seen, "day": np.broadcast_to(np.int32(stamp), grade.shape)}
    past = past or _blank(look, state)
    clear = grade >= Grade.REVIEW.value
    shaded = _in_cloud_shadow(look, offsets)

    streak = (past.streak + seen) * (seen | ~answered)
    counted = seen & ~(shaded & (past.absence["grade"] >= Grade.REVIEW.value))
    empty = clear & ~seen
    outranked = empty & (past.standing > 0) & (grade > past.standing)
    if lasting:
        recent = past.standing_day >= ordinal - LASTS_DAYS
        contradicted = empty & (grade == past.standing) & recent
        refuted = (outranked & recent) | contradicted
        disputed = (past.disputed & ~(empty & (grade == Grade.ACCEPTED.value))) | contradicted
        disputed |= refuted & (grade < Grade.ACCEPTED.value)
    else:
        refuted = outranked
        disputed = past.disputed | refuted
    # Floods come with cloud. What shows through the gaps stands, if cloud is all that is against its tile.
    cloudy = look["reason"] == Reason.TOO_MUCH_CLOUD.value if "reason" in look else False
    standing = np.maximum(past.standing * ~refuted, (grade + (clear & cloudy)) * counted)
    confirmed = past.confirmed | (streak >= 2 + shaded.view(np.uint8))

    # An empty tile that is itself uncertain may hide an event, so as the last word it outweighs older ones.
    unsure = clear & _has(look, Reason.UNCERTAIN)
    graded = {**look, "grade": grade}
    first_seen = past.first_seen * (past.confirmed | (past.standing > 0) & ~refuted | seen & (streak > 1))
    return History(
        sighting=mix(past.sighting, graded, seen & (grade >= past.sighting["grade"])),
        absence=mix(past.absence, graded, ~seen & ((grade >= past.absence["grade"]) | unsure)),
        latest=mix(past.latest, state, grade >= past.latest["grade"]),
        standing=standing,
        standing_day=np.where(seen, np.int32(ordinal), past.standing_day),
        streak=streak,
        confirmed=confirmed,
        disputed=disputed,
        first_seen=np.where(seen & (first_seen == 0), np.int32(stamp), first_seen),
        clear_looks=past.clear_looks + answered,
        sightings=past.sightings + seen,
    )


def conclude(history: History, offsets: tuple[int, int]) -> dict[str, NDArray]:
    """The looks' own layers at the event's greatest extent, and the ``COMPOSITE_LAYERS``."""
    event = history.confirmed | (history.standing > 0)
    out = mix(history.absence, history.sighting, event)
    outranked = ~history.confirmed & (history.absence["grade"] > history.sighting["grade"])
    disputed = history.disputed | (history.streak > 0)
    # A sighting in a tile for review already has its reason and risk.
    doubted = np.where(event, outranked & (out["decision"] == Decision.ACCEPT.value), disputed)
    del out["grade"]
    doubts = {"decision": Decision.REVIEW.value, "reason": Reason.UNCERTAIN.value, "risk": DISPUTED_RISK}
    voters = out | {
        name: np.where(doubted, doubt, out[name]) for name, doubt in doubts.items() if name in out
    }
    out |= {name: np.empty_like(out[name]) for name in doubts if name in out}
    for window, verdict in verdicts(voters, answered_pixels(voters), event | doubted, offsets):
        for name, value in verdict.items():
            out[name][window] = value
    out |= withhold(out)

    answered = answered_pixels(out)
    event &= answered
    unanswered = np.where(out["mask"] == Mask.WITHHELD.value, out["mask"], Mask.NO_DATA.value)
    return out | {
        "latest": np.where(answered, history.latest["event"] & event, unanswered),
        "first_seen": history.first_seen * event,
        "last_look": history.latest["day"] * answered,
        "clear_looks": history.clear_looks,
        "sightings": history.sightings,
    }


def _blank(look: Layers, state: Layers) -> History:
    def zeros(dtype: type) -> NDArray:
        return np.zeros(look["mask"].shape, dtype)

    ungraded = {**look, "grade": zeros(np.uint8)}
    return History(
        sighting=ungraded,
        absence=ungraded,
        latest=state,
        standing=zeros(np.uint8),
        standing_day=zeros(np.int32),
        streak=zeros(np.uint16),
        confirmed=zeros(bool),
        disputed=zeros(bool),
        first_seen=zeros(np.int32),
        clear_looks=zeros(np.uint16),
        sightings=zeros(np.uint16),
    )


def _has(look: Layers, reason: Reason) -> NDArray[np.bool_]:
    return look["reason"] & reason.value > 0 if "reason" in look else np.zeros(look["mask"].shape, bool)


def _in_cloud_shadow(look: Layers, offsets: tuple[int, int]) -> NDArray[np.bool_]:
    """Masks also flag real scars and floods as shadow, so the tile must hold cloud or be in review for it."""
    near_cloud = _has(look, Reason.SHADOW)
    if "quality" not in look:
        return near_cloud
    for _, _, window in cropped_cores(near_cloud.shape, offsets):
        near_cloud[window] |= (look["quality"][window] == Quality.CLOUD.value).any()
    return near_cloud & flagged_pixels(look["quality"])
