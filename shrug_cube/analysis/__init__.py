"""Metrics, risk-coverage and the attributes that explain failure."""
