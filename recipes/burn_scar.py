"""Fit the built-in ``burn-scar`` model to scars simulated on real ground: ``python -m recipes.burn_scar``."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from recipes import ground, imagery
from recipes.build import build
from recipes.imagery import BANDS, Scene
from shrug_cube.simulation.fields import blend, fractal, parcels, patches
from shrug_cube.simulation.fire import burn
from shrug_cube.simulation.shifts import UNLABELLED, Example
from shrug_cube.training.pipeline import Recipe

# Our own estimates, blue to SWIR2.
MUD = np.array([[0.045, 0.060, 0.078, 0.185, 0.310, 0.240], [0.060, 0.080, 0.105, 0.205, 0.355, 0.295]])


def unburned() -> list[Scene]:
    """Ground with no fire on it. Cloud keeps the label that says so."""
    # Grey patches in one Bolivian chip may be old burns.
    floods = [scene for scene in imagery.flood_chips() if scene.name != "Bolivia_290290"]
    floods = [replace(s, label=np.where(s.label == UNLABELLED, s.label, np.uint8(0))) for s in floods]
    others = imagery.water_chips() + [
        s for s in imagery.reference_chips() if not s.name.startswith(imagery.SHARE_ALIKE)
    ]
    others.append(imagery.fire("biobio-chile-1987", "pre"))  # Forested hills, before their fire.
    others = [replace(scene, label=np.zeros_like(scene.label)) for scene in others]
    seas = dict.fromkeys(
        ("iceland", "indian", "mediterranean", "northsea", "pacific", "arctic", "region-45"), 0.25
    )
    shares = seas | {"region-0": 4, "region-3": 2, "Bolivia": 2, "Spain": 2, "USA": 2, "punjab": 2}
    shares["biobio-chile-1987"] = 2
    return imagery.weighted(floods + [scene.coarser(2) for scene in floods] + others, shares)


def perimeter(shape: tuple[int, ...], rng: Generator) -> tuple[NDArray, NDArray]:
    """A fire as agencies map it: in a few pieces, and taking in the small islands that it spared."""
    small, large, whole = rng.uniform(0.005, 0.08), rng.uniform(0.05, 0.6), rng.uniform(0.5, 1)
    field = fractal(shape, rng, rng.uniform(1.9, 2.5), rng.uniform(70, 300))
    if rng.random() < 0.12:  # Roads and field edges stop fires.
        field = field + 3 * parcels(shape, rng, rng.uniform(20, 70))
    extent = patches(field, rng.choice([small, large, whole], p=[0.3, 0.55, 0.15]), rng.uniform(0.03, 0.2))
    pieces, _ = ndimage.label(extent > 0)
    extent *= np.bincount(pieces.ravel(), extent.ravel())[pieces] >= 40
    return extent, patches(fractal(shape, rng, 1.5, 14), rng.uniform(0.001, 0.12), 0.8)


def drained(image: NDArray, land: NDArray, rng: Generator) -> NDArray:
    """Dry lake beds and clearings: dark soil in a fire's shape, but bright in SWIR1."""
    shape = land.shape
    bed = patches(fractal(shape, rng, rng.uniform(1.4, 2.3)), rng.uniform(0.05, 0.6), rng.uniform(0.1, 1.2))
    tone = np.exp(rng.uniform(0.05, 0.18) * fractal(shape, rng, rng.uniform(1.1, 1.8), 50))
    return blend(image, ground.vary(MUD, rng, 0.1) * tone, bed * land * rng.uniform(0.6, 1))


def set_fire(example: Example, scene: Scene, rng: Generator) -> Example:
    example = ground.with_clouds(replace(example, familiar=scene.familiar), rng)
    if rng.random() < 0.2:
        return example
    image, label, shape = ground.surface(example, scene), example.label, example.label.shape
    land = (image[4] > 0.05) & (image[3] > 0.08) & (image[0] < 0.16) & (label == 0)
    if scene.familiar and rng.random() < 0.5:
        image = ground.other_water(image, (image[4] < 0.04) & (image[3] < 0.12), rng)
    if land.mean() > 0.1:
        image = ground.other_land(image, land, rng)
        if rng.random() < 0.15:
            image = drained(image, land, rng)
        if scene.familiar and rng.random() < 0.55:
            extent, islands = perimeter(shape, rng)
            extent *= land
            # On dry ground a light burn looks like much else; on green ground it still shows.
            green = np.nanmedian((image[3] - image[5])[::8, ::8]) > 0.1
            severity = rng.uniform(0.35, 0.7) if green and rng.random() < 0.35 else rng.uniform(0.7, 1.1)
            image, label = (
                burn(image, extent * (1 - islands), severity, rng),
                np.where(extent >= 0.5, np.uint8(1), label),
            )
        elif rng.random() < 0.3:  # The same ground, wet or under a low sun: darkness alone is no scar.
            image = image * np.float32(rng.uniform(0.6, 0.9))
    # Optics and resampling soften real scars, and a simulated one must not be known by its sharpness.
    softness = rng.choice([0, 0.6, 1.0, 1.6], p=[0.3, 0.35, 0.25, 0.1])
    image = ndimage.gaussian_filter(image, (0, softness, softness), truncate=2.5)
    return ground.light_and_air(replace(example, image=image, label=label), rng)


RECIPE = Recipe(
    "burn-scar",
    "burn scar",
    "new burn scar",
    BANDS,
    folds=4,
    augment=set_fire,
    no_guarantee="the fires that it learnt from were simulated",
    training={"data": "scars simulated on real Sentinel-2, Landsat and HLS ground"},
)

if __name__ == "__main__":
    build(unburned(), RECIPE)
