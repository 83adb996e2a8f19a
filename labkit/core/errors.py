"""The one error that labkit raises for problems a user can fix."""


class LabError(ValueError):
    """A one-line reason, written for the user. The `labkit` command prints it without a traceback."""


def newer_format(path: object, found: int, known: int) -> LabError:
    return LabError(f"{path} has format {found}, and this labkit reads up to {known}: upgrade labkit.")
