"""Map a fire: what burned between two dates.

python examples/fire.py [CATALOGUE] [OUT]
"""

import sys

import shrug_cube as sc

COLD_SPRINGS = (-105.52, 39.96, -105.44, 40.00)  # Colorado, July 2016


def main(catalog=None, out="fire"):
    before = sc.search(bbox=COLD_SPRINGS, datetime="2016-06-20/2016-07-08", max_cloud=50, catalog=catalog)
    after = sc.search(bbox=COLD_SPRINGS, datetime="2016-07-15/2016-08-15", max_cloud=50, catalog=catalog)

    result = sc.load(after).shrug.score("burn-scar", before=sc.load(before)).shrug.composite()
    result.shrug.save(out)
    print(sc.open_result(out).shrug.areas().to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
