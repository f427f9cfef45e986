"""The core, laid over chunked cubes."""
