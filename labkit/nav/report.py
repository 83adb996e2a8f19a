"""One row of the navigation tables: what was tried, and how it went."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from labkit.core.errors import LabError
from labkit.core.parallel import fan_out
from labkit.core.paths import resource
from labkit.core.stats import rate_text
from labkit.nav.episodes import Episode, reads_scans, share
from labkit.nav.evaluation import BASELINES, evaluate, loses_sight, named_policy, starts_half_hidden
from labkit.nav.navigator import Navigator
from labkit.nav.policy import weights_path
from labkit.nav.scanner import load_scanner
from labkit.nav.scenario import Scenario
from labkit.nav.scenarios import benchmark, by_name, on_robot, set_size
from labkit.nav.unrefereed import Ending, drive_alone
from labkit.vision.perception import Perception


@dataclass(frozen=True)
class Report:
    row: dict[str, Any]  # as it is shown
    rates: dict[str, float]  # as a program wants them
    command: str
    weights: list[Path]
    episodes: list[Episode]


@dataclass(frozen=True)
class Trial:
    """The options of `labkit eval nav`."""

    policy: str
    split: str
    episodes: int | None = None
    seed: int = 0
    robot: str | None = None
    goal: str = "crop"
    how: str = ""  # or "perfect-maps", "path-traced" or "no-referee"
    scanner: Path | None = None

    def scenarios(self) -> list[Scenario]:
        found = benchmark(self.split, self.seed, self.episodes)
        found = on_robot(found, self.robot) if self.robot else found
        found = by_name(found) if self.goal == "category" else found
        if not found:
            raise LabError("None of these scenarios suits this robot and goal: ask for more episodes.")
        return found

    def run(self) -> Report:
        policy, scanner = named_policy(self.policy, self.seed), load_scanner(self.scanner) if self.scanner else None
        blind = self.how == "perfect-maps" or (self.policy == "random" and not self.how)  # which never looks
        eyes, scenarios, episodes = None if blind else Perception.pretrained(), self.scenarios(), []
        if self.how == "no-referee" and eyes:
            drive = partial(drive_alone, Navigator(policy, eyes, scanner=scanner))
            scores, rates = unrefereed_scores(fan_out(drive, scenarios, len(scenarios) > 100, "driving"))
        else:
            renderer = "pathtraced" if self.how == "path-traced" else "fast"
            episodes = evaluate(policy, scenarios, eyes, scanner, renderer, keep_maps=False)
            scores, rates = refereed_scores(episodes)

        name = Path(self.policy).name
        row: dict[str, Any] = {
            "policy": name + " on perfect maps" * (self.how == "perfect-maps"),
            "rooms": self.split
            + f", seed {self.seed}" * bool(self.seed)
            + ", path-traced" * (self.how == "path-traced"),
        }
        if self.robot or self.goal != "crop":
            row |= {"robot": self.robot or "default", "goal": self.goal}
        row |= scores | {"episodes": len(scenarios)}
        weights = [] if self.policy in BASELINES else [weights_path(self.policy)]
        if not blind:
            heads = "collision", "crops" if self.goal == "crop" else "categories"
            weights += [resource("data", f"{head}.safetensors") for head in heads]
            weights += [self.scanner or resource("data", "scan.safetensors")] * reads_scans(policy)
        options = f"--policy {name} --split {self.split} --episodes {self.episodes or set_size(self.split)}"
        options += f" --seed {self.seed} --goal {self.goal}" + f" --robot {self.robot}" * bool(self.robot)
        command = f"labkit eval nav {options}" + f" --{self.how}" * bool(self.how)
        return Report(row, rates | {"episodes": len(scenarios)}, command, weights, episodes)


def refereed_scores(episodes: list[Episode]) -> tuple[dict[str, str], dict[str, float]]:
    success, collision = share(episodes), share(episodes, "crashed")
    scores = {
        "success (95% interval)": rate_text(round(success * len(episodes)), len(episodes)),
        "collisions": f"{collision:.1%}",
        "goal starts half hidden": among([e.result == "arrived" for e in episodes if starts_half_hidden(e.scenario)]),
        "goal leaves the view": among([e.result == "arrived" for e in episodes if loses_sight(e)]),
    }
    return scores, {"success": success, "collision": collision}


def unrefereed_scores(endings: Sequence[Ending]) -> tuple[dict[str, str], dict[str, float]]:
    counts, total = Counter(ending.how for ending in endings), len(endings)
    scores = {
        "halted at the goal (95% interval)": rate_text(counts["halted at the goal"], total),
        "among a referee's successes": among([e.how == "halted at the goal" for e in endings if e.reached]),
        **{how: f"{counts[how] / total:.1%}" for how in ("halted elsewhere", "lost", "crashed")},
        "touched the goal": f"{sum(ending.bumped for ending in endings) / total:.1%}",
    }
    return scores, {"success": counts["halted at the goal"] / total, "collision": counts["crashed"] / total}


def among(successes: Sequence[bool]) -> str:
    return f"{sum(successes) / len(successes):.0%} of {len(successes)}" if successes else "none"
