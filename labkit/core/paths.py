"""Where the shipped data and lessons are, in a checkout or in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def resource(*parts: str) -> Path:
    """A shipped file or folder, such as `resource("data", "nav-lab.safetensors")` or `resource("notebooks")`."""
    installed = PACKAGE / "_resources"
    return (installed if installed.is_dir() else PACKAGE.parent).joinpath(*parts)
