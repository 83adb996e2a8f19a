"""The simulator: scenes, cameras, randomisation and renderers."""
