"""The one error that labkit raises for problems a user can fix."""


class LabError(ValueError):
    """A one-line reason, written for the user. The `labkit` command prints it without a traceback."""
