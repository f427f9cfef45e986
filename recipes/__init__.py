"""The scripts that make the built-in models from the real imagery."""
