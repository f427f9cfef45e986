"""Decoders from tokens and pixels to a map."""
