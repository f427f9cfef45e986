"""More kinds of ground, light and air than the real chips hold, and dark things that are no event."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from recipes.imagery import MICRONS, Scene
from shrug_cube.simulation import sky
from shrug_cube.simulation.fields import blend, fractal, parcels, patches
from shrug_cube.simulation.shifts import UNLABELLED, Example

# Our own estimates of typical spectra, blue to SWIR2.
CONIFER = np.array([0.018, 0.032, 0.025, 0.165, 0.105, 0.055])
DRY = np.array(
    [
        [0.060, 0.088, 0.125, 0.240, 0.340, 0.215],  # cured grass
        [0.055, 0.075, 0.090, 0.190, 0.255, 0.180],  # scrub
        [0.040, 0.055, 0.070, 0.165, 0.215, 0.130],  # leafless wood
        [0.085, 0.115, 0.140, 0.235, 0.315, 0.245],  # stony ground
        [0.050, 0.070, 0.092, 0.200, 0.315, 0.225],  # stubble and litter
        [0.030, 0.048, 0.062, 0.155, 0.215, 0.140],  # heath
    ]
)
SOIL = np.array(
    [
        [0.055, 0.075, 0.098, 0.165, 0.255, 0.200],  # dark loam
        [0.045, 0.062, 0.080, 0.135, 0.185, 0.130],  # wet loam
        [0.080, 0.115, 0.155, 0.230, 0.330, 0.295],  # dry loam
        [0.050, 0.090, 0.160, 0.230, 0.310, 0.270],  # red earth
        [0.050, 0.066, 0.088, 0.170, 0.295, 0.235],  # black earth, dry
        [0.025, 0.040, 0.055, 0.125, 0.165, 0.105],  # peat
    ]
)
ROCK = np.array(
    [
        [0.060, 0.072, 0.085, 0.095, 0.105, 0.095],  # basalt
        [0.065, 0.090, 0.125, 0.150, 0.185, 0.165],  # varnished desert rock
        [0.090, 0.105, 0.115, 0.145, 0.170, 0.155],  # asphalt and roofs
        [0.115, 0.135, 0.150, 0.190, 0.215, 0.195],  # concrete
    ]
)
WATERS = np.array(
    [
        [0.020, 0.022, 0.012, 0.008, 0.005, 0.004],  # clear
        [0.035, 0.065, 0.040, 0.025, 0.010, 0.007],  # green
        [0.075, 0.125, 0.160, 0.110, 0.020, 0.012],  # muddy
        [0.090, 0.145, 0.195, 0.190, 0.045, 0.025],  # very muddy
        [0.090, 0.130, 0.060, 0.015, 0.008, 0.006],  # shallow or glacial
        [0.020, 0.030, 0.028, 0.075, 0.035, 0.018],  # with plants standing in it
        [0.045, 0.045, 0.004, 0.000, 0.024, 0.028],  # glinting, and over-corrected
        [0.050, 0.088, 0.110, 0.062, 0.022, 0.016],  # silty
    ]
)


def vary(spectra: NDArray, rng: Generator, spread: float = 0.12) -> NDArray:
    """A mix of the rows of ``spectra``, a little brighter or darker in all bands and in each."""
    mix = rng.dirichlet(np.full(len(spectra), 0.4)) @ spectra
    return (mix * np.exp(rng.normal(0, spread) + rng.normal(0, 0.035, len(mix)))).astype(np.float32)[
        :, None, None
    ]


def surface(example: Example, scene: Scene) -> NDArray:
    return sky.remove_air(example.image, MICRONS) if scene.top_of_atmosphere else example.image


def other_land(image: NDArray, land: NDArray, rng: Generator) -> NDArray:
    """Turn parts of ``land`` into conifer, dry country, ploughed fields, dark rock or town."""
    shape = land.shape
    brightness = (image[3] + image[4]).clip(0.02)
    texture = (brightness / np.nanmedian(brightness[::4, ::4])).clip(0.4, 1.6)
    texture = texture * np.exp(rng.uniform(0, 0.12) * fractal(shape, rng, rng.uniform(1, 1.7), 25))
    if rng.random() < 0.3:
        stands = patches(
            fractal(shape, rng, rng.uniform(0.9, 1.6), 80), rng.uniform(0.4, 1), rng.uniform(0.5, 2.5)
        )
        image = blend(image, vary(CONIFER[None], rng, 0.18) * texture, stands * land * rng.uniform(0.6, 1))
    if rng.random() < 0.35:
        openings = patches(
            fractal(shape, rng, rng.uniform(0.9, 1.7), 60), rng.uniform(0.1, 0.9), rng.uniform(0.3, 2.5)
        )
        image = blend(image, vary(DRY, rng, 0.15) * texture, openings * land * rng.uniform(0.5, 1))
    if rng.random() < 0.25:
        fields = parcels(shape, rng, rng.uniform(10, 55))
        share = rng.uniform(0.1, 0.7)
        tone = (0.8 + 0.45 * fields / share) * np.exp(0.04 * fractal(shape, rng, 1.4, 40))
        image = blend(image, vary(SOIL, rng) * tone, (fields < share) * land * rng.uniform(0.8, 1))
    if rng.random() < 0.13:
        outcrops = patches(
            fractal(shape, rng, rng.uniform(1, 1.8)), rng.uniform(0.05, 0.8), rng.uniform(0.1, 1)
        )
        rough = np.exp(rng.uniform(0.06, 0.25) * fractal(shape, rng, rng.uniform(0.5, 1.3), 20))
        image = blend(image, vary(ROCK, rng, 0.15) * rough, outcrops * land * rng.uniform(0.7, 1))
    return image


def other_water(image: NDArray, water: NDArray, rng: Generator) -> NDArray:
    """Give the open parts of ``water`` another colour."""
    share = ndimage.uniform_filter((water & (image[4] < 0.06)).astype(np.float32), 3) * water
    colour = vary(WATERS, rng) * np.exp(0.06 * fractal(water.shape, rng))
    return blend(image, colour, share * rng.uniform(0.5, 1))


def light_and_air(example: Example, rng: Generator) -> Example:
    """From surface reflectance to what a product holds: relief, shadow, cloud, air and calibration."""
    image, label, familiar, shape = example.image, example.label, example.familiar, example.label.shape
    if rng.random() < 0.3:
        slopes = np.gradient(fractal(shape, rng, rng.uniform(2.1, 2.8), 70), axis=int(rng.integers(2)))
        depth = (rng.uniform(0.08, 0.35) * slopes / slopes.std()).clip(-0.4, 0.95)
        image = sky.shade(image, MICRONS, depth * (image[4] > 0.04))
    if rng.random() < 0.2:
        field, cover = fractal(shape, rng, rng.uniform(1.6, 2.1), 90), rng.uniform(0.03, 0.35)
        shadow = patches(field, cover, rng.uniform(0.15, 0.6)) * np.float32(rng.uniform(0.55, 1))
        image = sky.shade(image, MICRONS, shadow)
        if rng.random() < 0.4:
            opacity = np.roll(patches(field, cover, 0.7), rng.integers(-50, 50, 2), (0, 1))
            image, familiar = sky.cloud(image, MICRONS, opacity, rng), False
            label = np.select([opacity > 0.6, opacity > 0.15], np.uint8([0, UNLABELLED]), label)
    image = image * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.035, (6, 1, 1)), dtype=np.float32)
    if rng.random() < 0.45:
        image = sky.add_air(image, MICRONS, rng.exponential(0.012))
    else:  # Correction takes away a little too much or too little.
        image = (
            image
            + (rng.normal(0.002, 0.007) * (0.49 / MICRONS) ** rng.uniform(0.3, 2)).astype(np.float32)[
                :, None, None
            ]
        )
    # Real ground varies in colour from spot to spot, not only in brightness.
    tint = rng.normal(0, 0.025, (6, 1, 1)).astype(np.float32)
    image = image * (1 + tint * fractal(shape, rng, 1.0, 30))
    image = image + rng.standard_normal(shape, np.float32) * np.float32(rng.uniform(0, 0.002))
    return replace(example, image=image, label=label, familiar=familiar)


def with_clouds(example: Example, rng: Generator) -> Example:
    """Sen1Floods11 leaves its clouds unlabelled. Mostly mask them; sometimes show them as no event."""
    cloud = (example.label == UNLABELLED) & (example.image[0] > 0.16)
    if cloud.mean() < 0.02:
        return example
    if rng.random() < 0.5:
        return replace(example, cloud=example.label == UNLABELLED)
    label = np.where(cloud & (example.image[0] > 0.25), np.uint8(0), example.label)
    return replace(example, label=label, familiar=False, hidden=bool(cloud.mean() > 0.5))
