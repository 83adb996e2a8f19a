"""Ranking a class's capstone policies: the same secret scenarios for all, from pixels, beside the shipped policy."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from tqdm.auto import tqdm

from labkit.core.errors import LabError
from labkit.nav.episodes import Episode
from labkit.nav.evaluation import evaluate
from labkit.nav.policy import SHIPPED, QPolicy, load_policy
from labkit.nav.scenarios import benchmark
from labkit.nav.scout import Scout
from labkit.vision.perception import Perception

MOST_FILES, MOST_BYTES = 2000, 50 * 2**20
ALIKE = 0.02  # numbers that differ by less than this share, on average, were not trained apart
OURS = "lab (shipped)"


@dataclass(frozen=True)
class Entry:
    name: str
    arrived: list[bool]  # for each scenario; empty if the file could not be used
    crashed: int
    note: str  # whom it copies, or what is wrong with it


def submissions(folder: Path) -> dict[str, Path]:
    """Every weights file under a folder, by its path there. Checkpoints and hidden files are not submissions."""
    found = {}
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        skipped = any(part.startswith(".") or part in ("checkpoints", "__MACOSX") for part in parts)
        if path.suffix.lower() == ".safetensors" and path.is_file() and not skipped:
            found["/".join(parts)] = path
    if not 0 < len(found) <= MOST_FILES:
        raise LabError(f"{folder} must be a folder with 1 to {MOST_FILES:,} .safetensors files; it has {len(found)}.")
    return found


def numbers_of(policy: QPolicy | Scout) -> Tensor:
    return torch.cat([tensor.flatten().double() for tensor in policy.state_dict().values()])


def alike(one: QPolicy | Scout, other: QPolicy | Scout) -> bool:
    """Whether two policies have the same numbers, give or take a little noise."""
    a, b = numbers_of(one), numbers_of(other)
    if type(one) is not type(other) or a.shape != b.shape:
        return False
    if isinstance(one, Scout):  # habits differ in size, so each is measured against itself
        return bool((a / b).log().abs().mean() < ALIKE)
    return bool((a - b).abs().mean() < ALIKE * b.abs().mean())


def opened(path: Path) -> QPolicy | Scout:
    if path.stat().st_size > MOST_BYTES:
        raise LabError(f"{path} is larger than {MOST_BYTES // 2**20} MB.")
    policy = load_policy(path)
    if not numbers_of(policy).isfinite().all():
        raise LabError(f"{path} holds weights that are not finite numbers.")
    return policy


def rank(folder: Path, seed: int, episodes: int) -> list[Entry]:
    """An entry for each submission and one for the shipped policy, best first. A bad file costs only its own row."""
    if seed == 0:
        raise LabError("Seed 0 is the published set, which students can practise on: choose a secret one.")
    policies: dict[str, QPolicy | Scout] = {OURS: load_policy("lab")}
    entries = []
    for name, path in submissions(folder).items():
        try:
            policies[name] = opened(path)
        except (LabError, OSError) as error:
            entries.append(Entry(name, [], 0, "unusable: " + str(error).replace(str(path), "the file")))
    known = {f"{name} (shipped)": load_policy(name) for name in SHIPPED} | policies
    scenarios, eyes = benchmark("moving", seed, episodes), Perception.pretrained()
    for name, policy in tqdm(policies.items(), "ranking", unit="policy", leave=False, delay=2):
        twins = [other for other in known if other != name and name != OURS and alike(policy, known[other])]
        entries.append(entry_for(name, evaluate(policy, scenarios, eyes, keep_maps=False), twins))
    return sorted(entries, key=lambda entry: (not entry.arrived, -sum(entry.arrived), entry.crashed, entry.name))


def entry_for(name: str, episodes: list[Episode], twins: list[str]) -> Entry:
    note = f"copy: same as {', '.join(twins[:3])}" + f" and {len(twins) - 3} more" * (len(twins) > 3) if twins else ""
    results = [episode.result for episode in episodes]
    return Entry(name, [result == "arrived" for result in results], results.count("crashed"), note)
