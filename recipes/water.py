"""Fit the built-in ``water`` model to labelled floods, rivers and lakes: ``python -m recipes.water``."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from recipes import ground, imagery
from recipes.build import build
from recipes.imagery import BANDS, Scene
from shrug_cube.simulation.fields import fractal, patches
from shrug_cube.simulation.fire import burn
from shrug_cube.simulation.shifts import UNLABELLED, Example
from shrug_cube.training.pipeline import Recipe, assign_folds

FLOODS = ("Bolivia", "India", "Spain", "USA")


def as_shown(scene: Scene) -> Scene:
    """Drop labels that the image contradicts: many were drawn on another day of the flood."""
    index, swir = imagery.mndwi(scene.image), scene.image[4]
    dry = (scene.label == 1) & (index < -0.2) & (swir > 0.09)
    wet = (scene.label == 0) & (index > 0.1) & (swir < 0.05) & (scene.image[3] < 0.15) & scene.familiar
    # Wide and plainly dry ground is dry, whatever its label. The rest of the doubt is left out.
    plainly = ndimage.binary_opening(dry & (swir > 0.15), iterations=2)
    return replace(scene, label=np.select([plainly, dry | wet], np.uint8([0, UNLABELLED]), scene.label))


def model_labelled(scene: Scene) -> Scene:
    """Open sea is water. Elsewhere, what is bright in SWIR1, or is snow, is not."""
    if scene.name.startswith(("ocean", "lake")):
        return replace(scene, label=np.ones_like(scene.label))
    dry = (scene.image[4] > 0.1) | (scene.image[3] > 0.35)
    return replace(scene, label=np.where(dry, 0, UNLABELLED).astype(np.uint8))


def labelled(published: bool = False) -> list[Scene]:
    """With ``published``, labels stay as their makers gave them, whatever the image shows."""
    floods = imagery.flood_chips()
    extra = [
        model_labelled(s) for s in imagery.reference_chips() if not s.name.startswith(imagery.SHARE_ALIKE)
    ]
    shares = {scene.place: 0.4 for scene in extra} | {
        "region-0": 6,
        "Bolivia": 12,
        "India": 5,
        "Spain": 7,
        "USA": 6,
    }
    regions = [scene if published else as_shown(scene) for scene in imagery.water_chips()]
    coarse = [scene.coarser(2) for scene in floods]
    return imagery.weighted(floods * 3 + coarse + regions + extra, shares)


def vary_scene(example: Example, scene: Scene, rng: Generator) -> Example:
    example = ground.with_clouds(replace(example, familiar=scene.familiar), rng)
    if rng.random() < 0.25:
        return example
    image, label, shape = ground.surface(example, scene), example.label, example.label.shape
    land = (label == 0) & (image[4] > 0.08) & (image[0] < 0.16)
    if land.mean() > 0.1 and rng.random() < 0.5:
        image = ground.other_land(image, land, rng)
    if land.mean() > 0.1 and rng.random() < 0.08:
        image = burn(
            image, patches(fractal(shape, rng, 1.9), rng.uniform(0.1, 0.7)) * land, rng.uniform(0.7, 1.1), rng
        )
    if rng.random() < 0.25:
        image = ground.other_water(image, label == 1, rng)
    return ground.light_and_air(replace(example, image=image), rng)


def recipe(scenes: list[Scene]) -> Recipe:
    """Each of the four folds holds one flood."""
    folds = assign_folds([scene for scene in scenes if scene.place not in FLOODS], len(FLOODS))
    return Recipe(
        "water",
        "surface water, including permanent",
        "flood",
        BANDS,
        folds=folds | {place: fold for fold, place in enumerate(reversed(FLOODS))},
        augment=vary_scene,
        # Heads must not learn to paint dry land. But some of the doubted labels are real water, under
        # trees or narrower than a pixel, so the selector meets them in a third of its tiles.
        judged_on=scenes * 2 + labelled(published=True),
        no_guarantee="it was calibrated on only four real floods",
        training={"data": "Sen1Floods11 (Cloud to Street), and HLS water chips from 32 regions"},
    )


if __name__ == "__main__":
    chips = labelled()
    build(chips, recipe(chips), imagery.SPARED)
