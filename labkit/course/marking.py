"""Judge one notebook's answers in a process of its own, under limits on time and memory.

This keeps accidents apart. It is not a sandbox: the student's code has the rights of whoever runs the grader.
"""

import ast
import json
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import psutil
import torch

from labkit.course import inline, slicing
from labkit.course.exercise import Exercise, exercises_of
from labkit.course.run import resident_bytes
from labkit.course.verdict import Verdict, assess, explain

MAX_ATTEMPTS = 10  # different versions of one exercise in one notebook
START_LIMIT_S = 300  # for importing labkit, before any of the student's code runs
MAX_MESSAGE = 2000


@dataclass(frozen=True)
class Rules:
    seed: int = 0  # of the checks' inputs, the same for the whole class
    time_limit_s: float = 30.0  # for each answer
    memory_limit_gb: float = 3.0
    private: Path | None = None  # the instructor's own exercises


def mark(lesson: str, cells: list[str], rules: Rules) -> tuple[dict[str, Verdict], str]:
    """Each exercise's verdict, and "ok" or the limit that an answer ran into.

    An answer that hangs or crashes takes its process with it, so the notebook is tried again without that answer.
    """
    names = list(exercises_of(lesson, rules.private))
    verdicts: dict[str, Verdict] = {}
    stopped: dict[str, str] = {}  # attempt -> what stopped it
    for _ in range(len(names) + 2):
        attempt, reason = _supervise(lesson, cells, rules, stopped, verdicts)
        if not reason:
            break
        stopped[attempt] = reason
        if not attempt:
            break
    unjudged = Verdict("error", f"Not judged: {reason}.")
    return {name: verdicts.get(name, unjudged) for name in names}, next(iter(stopped.values()), "ok")


def preload(topics: list[str]) -> None:
    """Import torch and the checks once, in the server that each submission's process is forked from."""
    if (context := _context()).get_start_method() == "forkserver":
        context.set_forkserver_preload([__name__, *topics])


def _context() -> Any:
    return multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")


def _supervise(
    lesson: str, cells: list[str], rules: Rules, stopped: dict[str, str], verdicts: dict[str, Verdict]
) -> tuple[str, str]:
    """Run one process, adding to `verdicts`. Return the attempt that it was on, and what stopped it, if anything."""
    receiver, sender = _context().Pipe(duplex=False)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, receiver:
        process = _context().Process(target=_work, args=(lesson, cells, rules, stopped, scratch, sender), daemon=True)
        process.start()
        sender.close()
        attempt, deadline = "", time.monotonic() + START_LIMIT_S
        try:
            while time.monotonic() < deadline:
                if receiver.poll(0.05):
                    news = json.loads(receiver.recv_bytes(100 * MAX_MESSAGE))  # JSON, since a pickle can run code
                    if news is None:
                        return attempt, ""
                    if isinstance(news, str):
                        attempt, deadline = news, time.monotonic() + rules.time_limit_s
                    else:
                        verdicts[news[0]] = Verdict(*news[1:])
                elif resident_bytes(_family(process.pid)) > rules.memory_limit_gb * 1e9:
                    return attempt, "memory limit"
            return attempt, "time limit"
        except (EOFError, OSError, ValueError):
            return attempt, "crashed"
        finally:
            for member in _family(process.pid):
                with suppress(psutil.Error):
                    member.kill()
            process.join()


def _family(pid: int) -> list[psutil.Process]:
    try:
        head = psutil.Process(pid)
        return [head, *head.children(recursive=True)]
    except psutil.Error:
        return []


def _work(lesson: str, cells: list[str], rules: Rules, stopped: dict[str, str], scratch: str, pipe: Connection) -> None:
    """The submission's process: it announces each attempt, then each verdict, and ends with None."""

    def send(news: object) -> None:
        pipe.send_bytes(json.dumps(news).encode())

    exercises = exercises_of(lesson, rules.private)
    os.chdir(scratch)
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    torch.set_num_threads(1)
    Thread(target=_leave_with_parent, daemon=True).start()
    send("")
    statements, errors = slicing.parse(cells)
    working = {name: exercise.reference for name, exercise in exercises.items()}  # so one mistake costs once
    for name, exercise in exercises.items():
        found = list(_verdicts(exercise, statements, working, rules.seed, stopped, send))
        found += [Verdict("error", errors[cell]) for cell in errors if defines(cells[cell], name)]
        verdict = min(found, key=_telling, default=Verdict("unfinished", "Not found in the notebook."))
        send([name, verdict.outcome, verdict.message[:MAX_MESSAGE]])
    send(None)


def defines(code: str, name: str) -> bool:
    """Whether the text seems to define `name`, even if it cannot be parsed."""
    return bool(re.search(rf"\b(def|class) +{name}\b|\b{name} *= *lambda\b", code))


def _verdicts(
    exercise: Exercise,
    statements: list[slicing.Statement],
    working: dict[str, Any],
    seed: int,
    stopped: dict[str, str],
    announce: Callable[[str], None],
) -> Iterator[Verdict]:
    """Try the versions of an answer until one passes, and put that one in `working` for the later exercises."""
    others = {name: answer for name, answer in working.items() if name != exercise.name}
    versions: dict[str, list[slicing.Statement]] = {}
    for index in slicing.attempts(statements, exercise.name):
        for called_at in slicing.call_sites(statements, index, exercise.name):
            needed = slicing.needed_by(statements, index, called_at, others)
            versions.setdefault("".join(ast.dump(statement.node) for statement in needed), needed)
    for number, needed in enumerate(list(versions.values())[:MAX_ATTEMPTS]):
        attempt = f"{exercise.name} {number}"
        if attempt in stopped:
            yield Verdict("error", f"Stopped: {stopped[attempt]}.")
            continue
        announce(attempt)
        try:
            answer = slicing.evaluate(needed, exercise.name, inline.stub_imports(exercise), others)
        except (Exception, SystemExit) as error:
            yield Verdict("error", explain(error, "__main__"))
            continue
        verdict = assess(exercise, answer, seed)
        yield verdict
        if verdict.outcome == "passed":
            working[exercise.name] = answer
            return


def _telling(verdict: Verdict) -> int:
    """A pass counts first; then feedback on real work is worth more than news of a leftover stub."""
    return {"passed": 0, "unfinished": 2}.get(verdict.outcome, 1)


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
