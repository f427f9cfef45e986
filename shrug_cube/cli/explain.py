"""``shrug-cube explain``."""

import argparse
from pathlib import Path

import pandas as pd

from shrug_cube.analysis.attributes import join_attributes
from shrug_cube.analysis.explain import attribute_columns, rank_attributes
from shrug_cube.outputs.explanations.files import write_explanation
from shrug_cube.outputs.explanations.subjects import open_subject


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a saved result or evaluation, or a table")
    parser.add_argument(
        "--attributes",
        action="append",
        default=[],
        metavar="FILE",
        help="BasinATLAS, or any polygon layer or raster, to look up under each row; may be repeated",
    )
    parser.add_argument("--by", type=_names, metavar="A,B", help="the attributes to rank (default: all)")
    parser.add_argument(
        "--target", type=_names, metavar="A,B", help="what to explain (default: F1 or risk, and an OOD score)"
    )
    parser.add_argument("--reference", type=Path, metavar="TABLE", help="the places the model was trained on")
    parser.add_argument("--model", help="which model, if an evaluation has several")
    parser.add_argument(
        "--out", type=Path, default=Path("explained"), metavar="DIR", help="default: explained"
    )


def _print_ranking(ranking: pd.DataFrame) -> None:
    for target, links in ranking.groupby("target", sort=False):
        print(f"Link to {target}, strongest first. low and high bound its 95% interval.")
        print(links.drop(columns="target").to_string(index=False, float_format="{:.2f}".format, na_rep="-"))
        print()


def run(args: argparse.Namespace) -> None:
    table, reference = open_subject(args.source, args.model)
    if args.reference:
        reference = open_subject(args.reference, args.model)[0]
    for source in args.attributes:
        known = len(table.columns)
        table = join_attributes(table, source)
        covered = table.iloc[:, known:].notna().any(axis=1).sum()
        print(f"{source} covers {covered} of {len(table)} rows.")
    attributes = args.by or attribute_columns(table)
    ranking = rank_attributes(table, args.target, attributes)
    _print_ranking(ranking)
    ranked = {str(name).lower() for name in (*ranking["attribute"], *ranking["target"])}
    if left_out := [name for name in attributes if name.lower() not in ranked]:
        print(f"Left out as constant, too sparse or of too many classes: {', '.join(left_out)}.")
    print("Wrote", ", ".join(map(str, write_explanation(table, ranking, args.out, reference))))
