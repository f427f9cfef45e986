"""``python -m shrug_cube``."""

from shrug_cube.cli import program

if __name__ == "__main__":
    raise SystemExit(program())
