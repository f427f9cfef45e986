import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shrug_cube.core.tiling import CORE, WINDOW, cores, cut, fill_gaps, spread, tile_count

sizes = st.integers(1, 700)


@given(sizes, sizes)
def test_cores_cover_each_pixel_once_and_spread_agrees(height, width):
    seen, owner = np.zeros((height, width), int), np.zeros((height, width), int)
    ids = np.arange(tile_count(height) * tile_count(width)).reshape(tile_count(height), -1)
    for row, col, rows, cols in cores(height, width):
        assert (rows.start, cols.start) == (row * CORE, col * CORE)
        seen[rows, cols] += 1
        owner[rows, cols] = ids[row, col]
    assert (seen == 1).all()
    np.testing.assert_array_equal(spread(ids, height, width), owner)


@given(sizes, sizes, st.data())
def test_cut_equals_a_slice_of_the_padded_block(height, width, data):
    block = np.arange(height * width, dtype=float).reshape(height, width)
    top, left = data.draw(st.integers(-16, height - 1)), data.draw(st.integers(-16, width - 1))
    padded = np.pad(block, WINDOW, constant_values=-1)
    expected = padded[top + WINDOW : top + 2 * WINDOW, left + WINDOW : left + 2 * WINDOW]
    np.testing.assert_array_equal(cut(block, top, left, -1), expected)


@given(st.integers(0, 2**32), st.sampled_from([1e-4, 0.01, 0.5, 0.99]))
def test_gaps_take_valid_values_and_valid_pixels_stay(seed, share):
    rng = np.random.default_rng(seed)
    valid = rng.random((WINDOW, WINDOW)) < share
    valid[*rng.integers(WINDOW, size=2)] = True
    truth = rng.random((2, WINDOW, WINDOW))
    window = np.where(valid, truth, np.nan)
    fill_gaps(window, valid)
    np.testing.assert_array_equal(window[:, valid], truth[:, valid])
    assert np.isin(window[0], truth[0][valid]).all()


def test_a_rim_is_filled_like_edge_padding():
    inner = np.random.default_rng(0).random((3, 100, 60))
    pads = [(0, 0), (16, 108), (16, 148)]
    window = np.pad(inner, pads, constant_values=np.nan)
    fill_gaps(window, ~np.isnan(window[0]))
    np.testing.assert_array_equal(window, np.pad(inner, pads, "edge"))
