"""`labkit init`, `run`, `build` and `grade`."""

import argparse
import secrets
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from labkit.cli.common import Commands, add_scheduler_option, seed_number, whole_number
from labkit.core.budget import BUDGETS, default_budget
from labkit.core.errors import LabError
from labkit.core.paths import resource
from labkit.course.catalog import lessons


def register(commands: Commands) -> None:
    init = commands.top.add_parser("init", help="copy the student notebooks to a folder; never replaces work")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("lessons", nargs="*", metavar="LESSON", help="a number or name; default: all")
    init.set_defaults(run=_init)

    run = commands.top.add_parser("run", help="execute lessons with papermill")
    run.add_argument("lessons", nargs="*", metavar="LESSON", help="a number, a name or a notebook; default: all")
    run.add_argument("--student", action="store_true", help="run the untouched student notebooks, not the solutions")
    run.add_argument("--budget", choices=BUDGETS, default=default_budget(), help="default: %(default)s")
    run.add_argument("--out", type=Path, default=Path("runs"), metavar="DIR", help="default: %(default)s")
    run.add_argument("-p", "--parameter", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"))
    run.add_argument("--timeout", type=whole_number(1, 10**6), metavar="SECONDS", help="for each cell; default: none")
    run.set_defaults(run=_run)

    build = commands.top.add_parser("build", help="make the notebooks and the docs' tables from their sources")
    build.add_argument("lessons", nargs="*", metavar="LESSON", help="a number or name; default: all")
    mode = build.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing; fail if anything is out of date")
    mode.add_argument("--execute", action="store_true", help="also run the solutions and store their outputs")
    build.set_defaults(run=_build)

    about = "Grading runs students' code with your rights: use an account or machine that holds nothing private."
    grade = commands.top.add_parser("grade", help="grade submitted notebooks", description=about)
    grade.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a folder, a notebook or a platform's zip")
    grade.add_argument("--out", type=Path, default=Path("grades.csv"), metavar="CSV", help="default: %(default)s")
    grade.add_argument("--seed", type=seed_number, help="of the checks' inputs; default: a fresh one")
    grade.add_argument("--time-limit", type=whole_number(1, 3600), default=30, metavar="SECONDS", help="for an answer")
    grade.add_argument("--memory-limit", type=whole_number(1, 1000), default=3, metavar="GB", help="for a notebook")
    add_scheduler_option(grade)
    grade.set_defaults(run=_grade)

    for parser in (init, grade):
        parser.add_argument("--exercises", type=Path, metavar="DIR", help="your private exercises, as LESSON.py files")


def _init(args: argparse.Namespace) -> None:
    from labkit.course.handout import hand_out

    private = _private_folder(args.exercises)
    news = [hand_out(lesson, args.folder, private) for lesson in lessons(args.lessons)]
    print("\n".join(line for line in news if line) or f"The lessons in {args.folder} are up to date.")


def _run(args: argparse.Namespace) -> int:
    from papermill.cli import _resolve_type  # so that -p reads a value exactly as papermill's own -p does

    from labkit.course.run import refuse_in_place, run_notebook

    folder = resource("notebooks" if args.student else "solutions")
    notebooks = [
        Path(word) if word.endswith(".ipynb") else folder / f"{lessons([word])[0]}.ipynb"
        for word in args.lessons or lessons()
    ]
    refuse_in_place(notebooks, args.out)
    parameters = {"budget": args.budget} | {name: _resolve_type(value) for name, value in args.parameter}
    runs = [run_notebook(notebook, args.out, parameters, args.timeout) for notebook in notebooks]
    table = [list(runs[0].row()), *(list(run.row().values()) for run in runs)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print(f"The executed notebooks are in {args.out}.")
    return int(any(run.failure for run in runs))


def _build(args: argparse.Namespace) -> int:
    from labkit.course import build

    if not resource("pyproject.toml").exists():
        raise LabError("`labkit build` works in a checkout of the course, not on an installed copy.")

    def lesson_step(lesson: str) -> list[Path]:
        changed = build.build_lesson(lesson, write=not args.check)
        return [*changed[:1], build.execute_lesson(lesson)] if args.execute else changed

    steps: dict[str, Callable[[], list[Path]]] = {name: partial(lesson_step, name) for name in lessons(args.lessons)}
    if not args.lessons or args.execute:
        steps |= {page.name: partial(build.fill_tables, page, write=not args.check) for page in build.pages()}
    failed = False
    for name, step in steps.items():
        try:
            for path in dict.fromkeys(step()):
                print("out of date:" if args.check else "wrote", path.relative_to(resource()), flush=True)
                failed |= args.check
        except (LabError, FileNotFoundError) as error:
            print(f"labkit: {name}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


def _grade(args: argparse.Namespace) -> None:
    from labkit.course.grade import grade
    from labkit.course.marking import Rules
    from labkit.course.report import write_reports

    if args.out.suffix.lower() != ".csv":
        raise LabError(f"--out names a CSV file, such as grades.csv, not {args.out}.")
    seed = secrets.randbelow(10**9) if args.seed is None else args.seed
    grades = grade(args.paths, Rules(seed, args.time_limit, args.memory_limit, _private_folder(args.exercises)))
    written = write_reports(grades, args.out)
    for each in grades:
        if each.status != "ok":
            print(f"{each.status}: {each.submission.student!r} {each.submission.file!r}")
        if each.passed_over:
            print(f"best of {len(each.passed_over) + 1} files: {each.submission.student!r} {each.submission.file!r}")
    score, possible = sum(each.score for each in grades), sum(each.possible for each in grades)
    students = len({each.submission.student for each in grades})
    print(f"Students: {students}. Points: {score} of the {possible} handed in. To repeat this run: --seed {seed}")
    print("Wrote", ", ".join(map(str, written)))


def _private_folder(folder: Path | None) -> Path | None:
    if folder and not any((folder / f"{lesson}.py").exists() for lesson in lessons()):
        raise LabError(f"{folder} holds no file named after a lesson, such as {lessons()[-1]}.py.")
    return folder and folder.resolve()
