"""Interactive views and plots for the lessons."""
