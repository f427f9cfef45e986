"""``shrug-cube models``."""

from argparse import ArgumentParser, Namespace

from shrug_cube.model.model import Model, built_in_names


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="a built-in name or a model file, to describe in full")
    parser.add_argument(
        "--fetch", action="store_true", help="download the encoder's weights now, to work offline later"
    )


def run(args: Namespace) -> None:
    for name in [args.model] if args.model else built_in_names():
        model = Model.load(name)
        spec = model.manifest
        if args.fetch:
            model.weights()
        facts = {
            "bands": " ".join(spec.bands)
            + (", as reflectance" if spec.unit is None else ", as stored values"),
            "pixels": "{:.3g} to {:.3g} m".format(*spec.resolution) if spec.resolution else "of unknown size",
            **{
                key: value for key, value in spec.training.items() if args.model or key in ("encoder", "data")
            },
            **(spec.quality | {"checksum": model.checksum} if args.model else {}),
        }
        print(f"{spec.name}: {spec.event}")
        for key, value in facts.items():
            if isinstance(value, list | dict):  # Such as the scenes that it learnt from.
                continue
            print(f"  {key.replace('_', ' '):<13} {f'{value:.3f}' if isinstance(value, float) else value}")
        print(f"  {model.guarantee()}")
        if args.model:
            print(f"\nWhat moves its risk:\n{model.selector.rules()}")
