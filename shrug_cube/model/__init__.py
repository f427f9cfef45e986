"""The model file, its runtimes and the built-in models."""
