"""Follow a flood: the water on each date, and how far to trust each map.

python examples/flood.py [CATALOGUE] [OUT]
"""

import sys

import shrug_cube as sc

BENI = (-65.125, -14.348, -65.083, -14.306)  # Bolivia, February 2018


def main(catalog=None, out="flood"):
    items = sc.search(bbox=BENI, datetime="February 2018", max_cloud=60, catalog=catalog)

    result = sc.load(items).shrug.score("water")
    result.shrug.save(out)
    print(sc.open_result(out).shrug.areas().to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
