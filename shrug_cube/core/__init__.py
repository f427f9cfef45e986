"""NumPy in, NumPy out: tiling, uncertainty, out-of-distribution scores and decisions."""
