"""The one training loop: a warm-up and a cosine decay, resumable after any interruption."""

import hashlib
import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from labkit.core.device import device_of
from labkit.core.errors import LabError
from labkit.core.files import remove_leftovers
from labkit.core.weights import DamagedFile, load_weights, save_weights

Report = Callable[[int, int, float], None]  # (steps done, steps in all, loss)
SAVE_EVERY_S = 15.0


def fit(
    model: nn.Module,
    loss_at: Callable[[int], Tensor],
    steps: int,
    lr: float = 1e-3,
    weight_decay: float = 0.01,
    checkpoints: str | Path | None = None,
    report: Report | Literal[False] | None = None,
    method: Callable[..., torch.optim.Optimizer] = torch.optim.AdamW,
) -> list[float]:
    """Train `model` in place, on the device where it is. Leave it in eval mode, and return the loss at every step.

    loss_at: the loss of a step's batch. Seed the batch by the step, and a resumed run equals an unbroken one.
    checkpoints: a folder. A run is recognised by its starting weights, its settings, and its first and latest losses.
        So the same run resumes (or returns at once, if it finished), and other code or data starts in another file.
    report: called after every step, restored ones too; None shows a progress bar, and False nothing.
    method: the optimiser's class, such as `Soap`.
    """
    model.train()
    optimiser = method([p for p in model.parameters() if p.requires_grad], lr, weight_decay=weight_decay)
    losses: list[float] = []
    path = None
    if checkpoints is not None:
        settings = (steps, lr, weight_decay, *([] if method is torch.optim.AdamW else [method.__name__]))
        name = _digest(model.state_dict(), f"{settings} {_trial_loss(model, loss_at, 0):.5g}")
        path, losses = _resume(Path(checkpoints), name, model, optimiser, loss_at)
    if report:
        for step, earlier in enumerate(losses):
            report(step + 1, steps, earlier)

    saved_at = time.monotonic()
    todo = range(len(losses), steps)
    for step in tqdm(todo, "training", delay=2, leave=False) if report is None else todo:
        optimiser.param_groups[0]["lr"] = lr * schedule(step, steps)
        loss = loss_at(step)
        optimiser.zero_grad()
        loss.backward()
        losses.append(loss.item())  # the one place where we wait for a GPU
        if not math.isfinite(losses[-1]):
            raise LabError(f"The loss is {losses[-1]} at step {step}: look for a log of 0 or a division by 0.")
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        if path and (step + 1 == steps or time.monotonic() - saved_at > SAVE_EVERY_S):
            _save(path, model, optimiser if step + 1 < steps else None, losses, _trial_loss(model, loss_at, step))
            saved_at = time.monotonic()
        if report:
            report(step + 1, steps, losses[-1])
    model.eval()
    return losses


def rounds(
    model: nn.Module,
    count: int,
    checkpoints: str | Path,
    settings: object,
    log: list[float],
    report: Report | None = None,
) -> Iterator[int]:
    """Round numbers for a method that collects data and fits in turn, skipping the rounds that are already done.

    After each round the model is saved, with the one number that the caller has appended to `log`, and that number is
    reported. A later run from the same starting weights and `settings` (anything with a stable `repr`) gets both back.
    With no `report`, a progress bar shows.
    """
    path = Path(checkpoints) / f"rounds-{_digest(model.state_dict(), (count, settings))}.safetensors"
    done = 0
    if stored := _checkpoint(path, "rounds"):
        tensors, progress = stored
        model.load_state_dict(tensors)
        done, log[:] = progress["done"], progress["log"]
    for number in range(count) if report else tqdm(range(count), "training", unit="round", delay=2, leave=False):
        if number >= done:
            yield number
            save_weights(path, model.state_dict(), "rounds", {"done": number + 1, "log": log})
        if report:
            report(number + 1, count, log[number])


def schedule(step: int, steps: int) -> float:
    """The share of the full learning rate: up over the first 5% of the steps, then down along a cosine."""
    return min(1.0, (step + 1) / (0.05 * steps)) * 0.5 * (1 + math.cos(math.pi * step / steps))


def _resume(
    folder: Path, name: str, model: nn.Module, optimiser: torch.optim.Optimizer, loss_at: Callable[[int], Tensor]
) -> tuple[Path, list[float]]:
    """This run's file and its losses so far. Runs that start alike and differ later have files with numbers."""
    for number in itertools.count():
        path = folder / f"{name}{-number or ''}.safetensors"
        if not (stored := _checkpoint(path, "checkpoint")):
            break
        tensors, latest = stored[0], stored[1].get("latest loss")
        if latest is None or math.isclose(
            latest, _trial_loss(model, loss_at, len(tensors["losses"]) - 1, _weights_in(tensors, model)), rel_tol=1e-4
        ):
            return path, _restore(tensors, model, optimiser)
    return path, []


def _trial_loss(
    model: nn.Module, loss_at: Callable[[int], Tensor], step: int, weights: Mapping[str, Tensor] | None = None
) -> float:
    """A step's loss, perhaps with other weights. It leaves no trace in the model or in torch's random numbers."""
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    random = _random_state(model)
    torch.manual_seed(0)  # dropout must not make the same run look new
    try:
        model.load_state_dict(weights or before)
        return loss_at(step).item()
    finally:
        _set_random_state(model, random)
        model.load_state_dict(before)  # the batch norms' running statistics have moved too


def _digest(tensors: Mapping[str, Tensor], settings: object) -> str:
    digest = hashlib.sha256(str(settings).encode())
    for tensor in tensors.values():
        digest.update(tensor.float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def _save(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer | None, losses: list[float], latest: float
) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, moments in (optimiser.state_dict()["state"] if optimiser else {}).items():
        tensors |= {f"adam/{index}/{name}": tensor for name, tensor in moments.items()}
    tensors |= {"losses": torch.tensor(losses)} | _random_state(model)
    save_weights(path, tensors, "checkpoint", {"latest loss": latest})


def _checkpoint(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    """What an earlier run left at `path`, or None if this one has to start from the beginning."""
    remove_leftovers(path)
    try:
        return load_weights(path, kind) if path.exists() else None
    except DamagedFile as error:
        aside = path.replace(path.with_suffix(".damaged"))
        print(f"{error} It is now called {aside.name}, and this training starts again.", file=sys.stderr)
        return None


def _restore(tensors: dict[str, Tensor], model: nn.Module, optimiser: torch.optim.Optimizer) -> list[float]:
    model.load_state_dict(_weights_in(tensors, model))
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        if key.startswith("adam/"):
            _, index, name = key.split("/")
            state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})  # which moves them to the model's device
    _set_random_state(model, tensors)
    return list(tensors["losses"].tolist())


def _weights_in(tensors: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    return {name: tensors[f"model/{name}"] for name in model.state_dict()}


def _random_state(model: nn.Module) -> dict[str, Tensor]:
    """Dropout on a GPU draws from that GPU's generator, not from the CPU's."""
    state, device = {"random": torch.get_rng_state()}, device_of(model)
    if device.type != "cpu":
        state[f"random/{device.type}"] = getattr(torch, device.type).get_rng_state(device)
    return state


def _set_random_state(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    torch.set_rng_state(state["random"])
    device = device_of(model)
    if f"random/{device.type}" in state:
        getattr(torch, device.type).set_rng_state(state[f"random/{device.type}"], device)
