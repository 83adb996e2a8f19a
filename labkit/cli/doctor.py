"""`labkit doctor`: try each thing that the lessons need, so that nothing is left to fetch or compile in class."""

import io
import platform
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from importlib import import_module
from pathlib import Path

from labkit.core.errors import LabError
from labkit.core.files import write_bytes
from labkit.core.paths import resource

PACKAGES = ("scipy", "numba", "skimage", "pillow_heif", "matplotlib", "anywidget", "jupyterlab", "papermill")


def packages() -> str:
    import torch
    from joblib import cpu_count

    from labkit.core.device import best_device

    for name in PACKAGES:
        import_module(name)
    versions = f"Python {platform.python_version()}, torch {torch.__version__}"
    return f"{versions}, cores: {cpu_count()}, training on: {best_device()}"


def renderer() -> str:
    from labkit.arm.batches import Batches
    from labkit.arm.demonstrations import load_demonstrations
    from labkit.arm.feeding import spoil
    from labkit.core.parallel import seeded
    from labkit.vision.views import room_shots

    batches = Batches(load_demonstrations())
    spoil(batches.frames(0, 1)[0], batches.table, seeded("doctor"))
    return f"compiled, and drew the arm and {len(room_shots(0))} views of a room"


def navigation() -> str:
    from labkit.nav.evaluation import evaluate, named_policy
    from labkit.nav.policy import DESIGNS, QPolicy
    from labkit.nav.scenarios import benchmark

    scenarios = benchmark("dev-moving", episodes=1)
    evaluate(QPolicy(DESIGNS["reckoning"]), scenarios, eyes=None)  # the policy that students train has its own kernels
    (episode,) = evaluate(named_policy("lab"), scenarios, eyes=None)
    return f"compiled, and drove {len(episode.actions)} steps"


def physics() -> str:
    from labkit.world.bullet import Client

    with Client() as world:
        world.stepSimulation()
    return "PyBullet runs"


def backbone(save_to: Path | None) -> str:
    from labkit.vision.backbone import DEFAULT, FOLDER_VARIABLE, fast_dtype, load_backbone, weights_file

    path = weights_file()  # first, since a backbone that is already loaded would hide a missing file
    load_backbone()
    if save_to:
        write_bytes(save_to / f"{DEFAULT}.safetensors", path.read_bytes())
        return f"copied to {save_to}; set {FOLDER_VARIABLE} to that folder on the other machines"
    return f"ready for use offline, in {str(fast_dtype()).removeprefix('torch.')}"


def weights() -> str:
    from labkit.core.weights import load_weights

    files = sorted(resource("data").glob("*.safetensors"))
    for path in files:
        load_weights(path, kind=None)
    return f"{len(files)} files are readable"


def examine(save_to: Path | None = None) -> int:
    """Run every check, whatever the earlier ones found. Returns the exit status: 0 if all passed."""
    checks: dict[str, Callable[[], str]] = {
        "packages": packages,
        "renderer": renderer,
        "navigation": navigation,
        "physics": physics,
        "backbone": lambda: backbone(save_to),
        "weights": weights,
    }
    failed = 0
    for name, check in checks.items():
        started = time.monotonic()
        try:
            with redirect_stderr(io.StringIO()):  # progress bars would break up the report
                found = check()
            print(f"ok      {name}: {found} ({time.monotonic() - started:.0f} s)", flush=True)
        except Exception as error:  # a broken install can fail in any way, and the report must go on
            reason = error if isinstance(error, LabError) else f"{type(error).__name__}: {error}"
            print(f"FAILED  {name}: {reason}", flush=True)
            failed += 1
    return int(failed > 0)
