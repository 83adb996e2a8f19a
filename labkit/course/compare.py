"""Helpers that keep judges short: run an answer beside the reference, and name the likely mistake."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from labkit.course.exercise import Mistake, expect

Mistakes = Mapping[str, Callable[..., Any]]


def compare(
    candidate: Callable[..., Any],
    reference: Callable[..., Any],
    *args: Any,
    mistakes: Mistakes | None = None,
    hint: str = "",
    tolerance: float = 1e-4,
) -> Any:
    """Call both with copies of `args`; return the candidate's result, or raise Mistake where it differs.

    mistakes: a question for the student -> a wrong variant. It is asked if the answer behaves like that variant.
    hint: asked when no variant matches.
    tolerance: absolute and relative.
    """
    their_args, our_args = _copied(args), _copied(args)
    got, wanted = candidate(*their_args), reference(*our_args)
    inputs = dict(zip(inspect.signature(reference).parameters, args, strict=False))
    if problem := difference(got, wanted, tolerance, inputs):
        for question, variant in (mistakes or {}).items():
            with np.errstate(all="ignore"), suppress(Exception):  # a wrong variant may not run on these inputs
                if not difference(got, variant(*_copied(args)), tolerance):
                    hint = question
                    break
        raise Mistake(f"{problem} {hint}".strip())
    for name, theirs, ours in zip(inputs, their_args, our_args, strict=False):
        if isinstance(ours, np.ndarray | torch.Tensor) and difference(theirs, ours, tolerance):
            raise Mistake(f"The result is right, but you changed the caller's `{name}`. Is there a `+=` or `[...] =`?")
    return got


def compare_modules(
    candidate: nn.Module,
    reference: nn.Module,
    *args: Any,
    mistakes: Mistakes | None = None,
    hint: str = "",
    tolerance: float = 1e-4,
) -> Any:
    """Give `candidate` the weights of `reference`, then `compare` them. A variant is `variant(reference, *args)`."""
    theirs, ours = candidate.state_dict(), reference.state_dict()
    if theirs.keys() != ours.keys() and len(theirs) == len(ours):  # other names for the layers: pair them in order
        ours = dict(zip(theirs, ours.values(), strict=True))
    their_shapes, our_shapes = ({name: tuple(w.shape) for name, w in state.items()} for state in (theirs, ours))
    expect(
        their_shapes == our_shapes,
        f"Your layers hold weights of shapes {list(their_shapes.values())}, expected {list(our_shapes.values())}.",
    )
    candidate.load_state_dict(ours)
    variants = {question: partial(variant, reference) for question, variant in (mistakes or {}).items()}
    return compare(candidate.eval(), reference.eval().forward, *args, mistakes=variants, hint=hint, tolerance=tolerance)


def difference(got: Any, wanted: Any, tolerance: float = 1e-4, inputs: Mapping[str, Any] | None = None) -> str:
    """The first way in which `got` differs from `wanted`, as a sentence; empty if they agree."""
    if got is None and wanted is not None:
        return "You returned None. Is a `return` missing?"
    if wanted is None or isinstance(wanted, str):
        return "" if type(got) is type(wanted) and got == wanted else f"You returned {got!r}, expected {wanted!r}."
    if isinstance(wanted, dict) or dataclasses.is_dataclass(wanted):
        theirs, ours = _fields(got), _fields(wanted)
        if theirs.keys() != ours.keys():
            return f"You returned a {type(got).__name__}, expected a {type(wanted).__name__} with {list(ours)}."
        pairs = [(f"`{key}`", theirs[key], ours[key]) for key in ours]
    elif isinstance(wanted, tuple | list):
        if not isinstance(got, tuple | list | np.ndarray) or len(got) != len(wanted):
            return f"Expected {len(wanted)} values in a {type(wanted).__name__}."
        pairs = [(f"Item {index}", *pair) for index, pair in enumerate(zip(got, wanted, strict=True))]
    else:
        return _array_difference(got, wanted, tolerance, inputs or {})
    for label, their_part, our_part in pairs:
        if problem := difference(their_part, our_part, tolerance, inputs):
            return f"{label} of the result: {problem}"
    return ""


def _array_difference(got: Any, wanted: Any, tolerance: float, inputs: Mapping[str, Any]) -> str:
    if isinstance(wanted, torch.Tensor) != isinstance(got, torch.Tensor):
        return f"You returned a {type(got).__name__}, expected a {type(wanted).__name__}."
    if isinstance(wanted, torch.Tensor) and wanted.requires_grad and not got.requires_grad:
        return "No gradient flows through your result, so nothing could learn. Did you detach it or leave torch?"
    theirs, ours = _as_array(got), _as_array(wanted)
    if theirs.dtype.kind not in "biuf":
        return f"You returned a {type(got).__name__}, expected numbers."
    if theirs.shape != ours.shape:
        return f"You returned shape {theirs.shape}, expected {ours.shape}."
    wrong = ~np.isclose(theirs, ours, rtol=tolerance, atol=tolerance, equal_nan=True)
    if not wrong.any():
        return ""
    index = tuple(int(i) for i in np.argwhere(wrong)[0])
    arrays = {name: _as_array(v) for name, v in inputs.items() if isinstance(v, np.ndarray | torch.Tensor)}
    place = f"index {list(index)}" if index else ""
    if ours.ndim == 1 and arrays and all(array.shape == ours.shape for array in arrays.values()):  # element by element
        place = ", ".join(f"{name} = {float(array[index]):.4g}" for name, array in arrays.items())
    start = f"At {place} you" if place else "You"
    shown = [str(each[index]) if each.dtype == bool else f"{float(each[index]):.5g}" for each in (theirs, ours)]
    return f"{start} returned {shown[0]}, expected {shown[1]}."


def _as_array(value: Any) -> np.ndarray:
    try:
        return value.detach().double().cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
    except ValueError:  # rows of unequal length
        return np.asarray(None)


def _fields(value: Any) -> dict[Any, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if isinstance(value, dict) else {}


def _copied(value: Any) -> Any:
    """Copy arrays and generators, so that one call cannot affect the next. Other objects are shared."""
    if type(value) in (tuple, list):
        return type(value)(_copied(item) for item in value)
    if isinstance(value, torch.Tensor):
        return value.clone()
    return copy.deepcopy(value) if isinstance(value, np.ndarray | np.random.Generator) else value
