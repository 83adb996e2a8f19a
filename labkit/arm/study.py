"""The study of the reality gap: which networks are trained, where each is scored, and the tables that come of it.

Everything finished is kept in one folder, so the study can be stopped at any moment and started again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from labkit.arm import ABLATIONS
from labkit.arm.batches import Batches
from labkit.arm.controller import shipped_weights
from labkit.arm.demonstrations import load_demonstrations
from labkit.arm.network import ArmNet, load_network, save_network
from labkit.arm.training import NETWORK_PARTS, Recipe, account, recipe_for, switched_off, train
from labkit.arm.trials import MARKS, ROUND, run_trials
from labkit.core.cluster import CLIENT
from labkit.core.parallel import in_processes
from labkit.core.results import entries, record
from labkit.core.stats import rate_text
from labkit.core.weights import file_hash

# For each test: does training contain this kind of disturbance, and the paper's vicinity / grasp / full on a real arm.
TEST_ROWS = {
    "standin": ("", "100 / 100 / 100"),
    "clutter": ("yes, of other shapes", "88 / 75 / 75"),
    "moving-scene": ("no", "100 / 81 / 81"),
    "moving-camera": ("other places, but no motion", "97 / 88 / 75"),
    "spotlight": ("patches of light, but no spot lamp", "84 / 56 / 56"),
    "small-cube": ("no: 3 to 5 cm", "89 / 41 / 41"),
    "moving-basket": ("yes: its keypoint slides", "shown once"),
    "second-table": ("yes, other textures", "shown once"),
    "person": ("no", "shown once"),
}
ABLATION_ROWS = {
    ("complete", "standin"): "100 / 100 / 100",
    ("no-randomisation", "standin"): "72 / 0 / 0",
    ("no-clutter", "standin"): "100 / 100 / 100",
    ("no-clutter", "clutter"): "53 / 0 / 0",
    ("no-textures", "standin"): "100 / 69 / 44",
    ("no-textures", "second-table"): "fails",
    ("fixed-camera", "standin"): "100 / 9 / 3",
    ("no-shadows", "standin"): "81 / 46 / 19",
    ("no-lstm", "standin"): "100 / 56 / 0",
    ("no-auxiliary", "standin"): "100 / 84 / 84",
    ("no-joints", "standin"): "100 / 44 / 25",
}
# The data curve: each point is a training run of its own. A number is the percentage of the recipe's frames.
CURVE = ("complete-10", "complete-30", "complete", "lab", "paper-10", "paper-30", "paper")
VISUAL = [name for name, parts in ABLATIONS.items() if parts[0] not in NETWORK_PARTS]  # "sim" is not their home
CHUNK = 16  # trials between two saves


@dataclass(frozen=True)
class Study:
    folder: Path
    budget: str = "full"
    trials: int = 3 * ROUND  # for each row of the tests, and the last points of the curve
    fewer_trials: int = 2 * ROUND  # for all else
    retrain: bool = False  # at the full budget, train even the networks that are shipped
    command: str = "labkit gap"

    def tests(self) -> None:
        for test, (trained, paper) in TEST_ROWS.items():
            row = {"test": test, "in training": trained} | self.scores("lab", test, self.trials)
            self._record("tests", row | {"paper, real arm": paper}, ("test",), "lab")

    def ablations(self) -> None:
        self.train_missing(["complete", *ABLATIONS])
        for (name, test), paper in ABLATION_ROWS.items():
            sim, standin = self.both_scores(name, test)
            row = {"trained": name, "test": test, **standin, "paper, real arm": paper, "full in sim": sim["full"]}
            self._record("ablations", row, ("trained", "test"), name)

    def curve(self) -> None:
        self.train_missing(CURVE)
        for name in CURVE:
            network, training = load_network(self.weights(name))
            row: dict[str, Any] = {"model": network.settings.kind, "frames drawn": f"{training['frames']:,}"}
            for test, scores in zip(("sim", "standin"), self.both_scores(name, "standin"), strict=True):
                row |= {f"{test} trials": scores["trials"], f"{test} full": scores["full"]}
            self._record("curve", row, ("model", "frames drawn"), name)

    def rivals(self) -> None:
        """`paper` beside `lab`, on the same trials of every test."""
        for test in TEST_ROWS:
            paper, lab = (self.scores(name, test, self.fewer_trials) for name in ("paper", "lab"))
            row = {"test": test, "trials": self.fewer_trials} | {f"paper {mark}": paper[mark] for mark in MARKS}
            self._record("rivals", row | {"lab full": lab["full"]}, ("test",), "paper", "lab")

    def both_scores(self, name: str, test: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """In simulation, and in a test. Failures take longest, so a network that never succeeds gets fewer tests."""
        trials = self.trials if name in ("lab", "paper") else self.fewer_trials
        sim = self.scores(name, "sim", trials)
        hopeless = sim["full"] == rate_text(0, trials) and name not in VISUAL
        return sim, self.scores(name, test, max(1, trials // 4) if hopeless else trials)

    def weights(self, name: str) -> Path:
        """The study's own file for a network or, if it has none and may use it, the shipped one."""
        own, shipped = self.folder / self.budget / f"arm-{name}.safetensors", shipped_weights(name)
        return shipped if self.budget == "full" and not self.retrain and not own.exists() and shipped.exists() else own

    def train_missing(self, names: Sequence[str]) -> None:
        """Here one after another, with checkpoints; on a cluster, all at once."""
        missing = [name for name in names if not self.weights(name).exists()]
        if CLIENT.get():
            made = in_processes(partial(trained, budget=self.budget), missing)
            for name, result in zip(missing, made, strict=True):
                save_network(self.weights(name), *result)
            return
        for name in missing:
            print(f"Training {name}", flush=True)
            save_network(self.weights(name), *trained(name, self.budget, self.folder / "checkpoints" / name))

    def scores(self, name: str, test: str, trials: int) -> dict[str, Any]:
        """A network's three rates in a test. Trials that these very weights have already run are not run again."""
        self.train_missing([name])
        log = self.folder / "trials" / f"{file_hash(self.weights(name))}-{test}.json"
        row = entries(log)[0]["row"] if log.exists() else dict.fromkeys(MARKS, "")  # a 0 or a 1 for each trial
        while (first := len(row["full"])) < trials:
            count = trials - first if CLIENT.get() else min(CHUNK, trials - first)
            marks = run_trials(load_network(self.weights(name))[0], count, test=test, first=first)
            row |= {mark: row[mark] + "".join(str(int(trial[mark])) for trial in marks) for mark in MARKS}
            record(log, row, (), self.command, [self.weights(name)])
            print(f"{name} in {test}: {row['full'].count('1')} of {len(row['full'])}", flush=True)
        return {"trials": trials} | {mark: rate_text(row[mark][:trials].count("1"), trials) for mark in MARKS}

    def table(self, name: str) -> Path:
        return self.folder / self.budget / f"gap-{name}.json"

    def _record(self, table: str, row: dict[str, Any], keys: tuple[str, ...], *networks: str) -> None:
        record(self.table(table), row, keys, self.command, [self.weights(name) for name in networks])


def trained(name: str, budget: str, checkpoints: Path | None = None) -> tuple[ArmNet, dict[str, Any]]:
    """One of the study's networks, and the account of its training."""
    recipe, without = _recipe(name, budget), sorted(ABLATIONS.get(name, ()))
    settings, table = switched_off(without, recipe, _kind(name))
    batches = Batches(load_demonstrations(), table=table)
    network, frames = train(settings, batches, recipe, checkpoints)
    return network, account(batches, _budget(name, budget), frames) | {"without": without}


def _kind(name: str) -> str:
    return "paper" if name.startswith("paper") else "lab"


def _budget(name: str, budget: str) -> str:
    """Only `lab` and `paper` get the full budget. The ablations and `complete`, their control, get a student's."""
    return "class" if budget == "full" and not name.startswith(("lab", "paper")) else budget


def _recipe(name: str, budget: str) -> Recipe:
    given, percent = (_budget(name, budget), _kind(name)), name.partition("-")[2]
    return recipe_for(*given, max(32, recipe_for(*given).frames * int(percent) // 100) if percent.isdigit() else None)
