"""Judge one notebook's answers in a process of its own, under limits on time and memory.

This keeps accidents apart. It is not a sandbox: the student's code has the rights of whoever runs the grader.
"""

import ast
import json
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import psutil
import torch

from labkit.core.cluster import CLIENT
from labkit.core.errors import LabError
from labkit.core.files import write_bytes
from labkit.core.parallel import fan_out
from labkit.course import inline, slicing
from labkit.course.catalog import lessons
from labkit.course.exercise import Exercise, exercises_of, module_of
from labkit.course.run import resident_bytes
from labkit.course.verdict import Verdict, assess, explain

MAX_ATTEMPTS = 10  # different versions of one exercise in one notebook
START_LIMIT_S = 300  # for importing labkit, before any of the student's code runs
MAX_MESSAGE = 2000
MAX_PRIVATE_BYTES = 200_000_000


@dataclass(frozen=True)
class Rules:
    seed: int = 0  # of the checks' inputs, the same for the whole class
    time_limit_s: float = 30.0  # for each answer
    memory_limit_gb: float = 3.0
    private: Path | None = None  # the instructor's own exercises


@dataclass(frozen=True)
class Script:
    """What there is to mark in one notebook."""

    lesson: str
    names: list[str]  # of the lesson's exercises
    cells: list[str]  # the code cells


Marks = tuple[dict[str, Verdict], str]  # each exercise's verdict, and "ok" or the limit that an answer ran into


def mark_all(scripts: Sequence[Script], rules: Rules) -> list[Marks]:
    """Mark notebooks side by side: on the cluster if there is one, and else one to a core."""
    if not CLIENT.get():  # threads will do, since each only watches over a process
        return fan_out(partial(mark, rules=rules), scripts, label="grading")
    work = partial(_mark_elsewhere, rules=replace(rules, private=None), private=_contents(rules.private))
    return fan_out(work, scripts, processes=True, label="grading")


def mark(script: Script, rules: Rules) -> Marks:
    """An answer that hangs or crashes takes its process with it, so the notebook is tried again without that answer."""
    verdicts: dict[str, Verdict] = {}
    stopped: dict[str, str] = {}  # attempt -> what stopped it
    for _ in range(len(script.names) + 2):
        attempt, reason = _supervise(script, rules, stopped, verdicts)
        if not reason:
            break
        stopped[attempt] = reason
        if not attempt:
            break
    unjudged = Verdict("error", f"Not judged: {reason}.")
    return {name: verdicts.get(name, unjudged) for name in script.names}, next(iter(stopped.values()), "ok")


def _contents(folder: Path | None) -> dict[str, bytes]:
    """The private exercises, with any data that they read, for workers that share no disk with us."""
    if folder is None:
        return {}
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    files = {name: path for name, path in files.items() if "/." not in f"/{name}"}  # such as .git
    if sum(path.stat().st_size for path in files.values()) > MAX_PRIVATE_BYTES:
        raise LabError(f"{folder} is too large to send to a cluster: the limit is {MAX_PRIVATE_BYTES // 10**6} MB.")
    return {name: path.read_bytes() for name, path in files.items()}


def _mark_elsewhere(script: Script, rules: Rules, private: dict[str, bytes]) -> Marks:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, data in private.items():
            write_bytes(Path(folder, name), data)
        return mark(script, replace(rules, private=Path(folder)))


@cache
def _context() -> Any:
    """Where there is a fork, torch and the checks are imported once, in a server that each process is forked from."""
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *map(module_of, lessons())])  # it skips those that do not exist
    return context


def _supervise(script: Script, rules: Rules, stopped: dict[str, str], verdicts: dict[str, Verdict]) -> tuple[str, str]:
    """Run one process, adding to `verdicts`. Return the attempt that it was on, and what stopped it, if anything."""
    receiver, sender = _context().Pipe(duplex=False)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, receiver:
        process = _context().Process(target=_work, args=(script, rules, stopped, scratch, sender), daemon=True)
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


def _work(script: Script, rules: Rules, stopped: dict[str, str], scratch: str, pipe: Connection) -> None:
    """The submission's process: it announces each attempt, then each verdict, and ends with None."""

    def send(news: object) -> None:
        pipe.send_bytes(json.dumps(news).encode())

    exercises, cells = exercises_of(script.lesson, rules.private), script.cells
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
