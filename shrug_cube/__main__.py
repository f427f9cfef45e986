"""``python -m shrug_cube``."""

from shrug_cube.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
