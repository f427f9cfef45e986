"""Imagery with labels, for fitting and evaluation."""
