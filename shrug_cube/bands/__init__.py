"""From the bands and values that a cube has to reflectance under SSL4EO names. Needs only xarray."""
