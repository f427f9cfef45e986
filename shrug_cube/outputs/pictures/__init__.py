"""Colours and plots of a result."""
