"""Timings, beside peers where there are any. The peers come with the `bench` extra."""
