"""``shrug-cube demo``."""

from argparse import ArgumentParser, Namespace

from shrug_cube.cli.summary import print_summary
from shrug_cube.model.model import Model
from shrug_cube.operators.scoring import score
from shrug_cube.outputs.pictures.plots import plot
from shrug_cube.outputs.storage.products import REPORT
from shrug_cube.outputs.storage.reopen import open_result
from shrug_cube.outputs.storage.saving import save
from shrug_cube.simulation.landscape import landscape

_PICTURE = "demo.png"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--out", default="demo-out", metavar="DIR", help="where to write (%(default)s)")
    parser.add_argument("--overwrite", action="store_true", help="replace another result; other files stay")


def run(args: Namespace) -> None:
    print("This landscape is simulated: forest and farms, with a fire, a lake and a cloud.")
    model = Model.load("burn-scar")
    model.runtime()
    cube, truth = landscape()
    out = save(score(cube.chunk(), model), args.out, overwrite=args.overwrite, progress=True)
    result = open_result(out)
    print_summary(result, out)
    print(f"The simulated fire covers {int(truth['burned'].sum()) * 0.09:,.0f} ha.")
    plot(result).savefig(out / _PICTURE)
    print(f"Look at {out / _PICTURE}, and open {out / REPORT}")
