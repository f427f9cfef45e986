"""Generated ground, fires, weather and faults, for fitting, stress tests and the demo."""
