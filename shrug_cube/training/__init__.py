"""Encoders, heads, fitting and export. Needs the ``train`` extra."""
