"""Map what a fire burned on the Copernicus Data Space, from login to report.

shrug-cube openeo --model burn-scar --out cloud    # then upload cloud/shrug_cube_burn_scar.zip
python examples/openeo_job.py ARCHIVE_URL [OUT]
"""

import sys
from pathlib import Path

import openeo

import shrug_cube as sc

RHODES = {"west": 27.80, "south": 36.00, "east": 28.10, "north": 36.22}  # Greece, July 2023


def create_job(connection, archive_url):
    before, after = (
        connection.load_collection("SENTINEL2_L2A", RHODES, dates, max_cloud_cover=30)
        for dates in (["2023-07-05", "2023-07-17"], ["2023-08-01", "2023-08-13"])
    )
    scored = sc.openeo.score(after, "burn-scar", before=before, archive_url=archive_url)
    return scored.create_job(out_format="netCDF", title="Rhodes fire")


def summarise(out):
    result = sc.open_result(out / "download", model="burn-scar").shrug.composite()
    result.shrug.save(out / "fire")
    print(sc.open_result(out / "fire").shrug.areas().to_string(index=False))


def main(archive_url, out="rhodes"):
    connection = openeo.connect("https://openeo.dataspace.copernicus.eu").authenticate_oidc()
    job = create_job(connection, archive_url).start_and_wait()
    job.get_results().download_files(Path(out, "download"))
    summarise(Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
