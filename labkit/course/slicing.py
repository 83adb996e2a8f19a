"""Pick out of a student's notebook the few statements that one answer needs, and run only those."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from labkit.course.inline import bound_names, free_names

FILLERS = {"append", "extend", "insert", "add", "update", "setdefault"}  # methods that build up a helper table


@dataclass(frozen=True)
class Statement:
    """One top-level statement of a notebook."""

    cell: int
    node: ast.stmt
    binds: set[str]
    changes: set[str]  # as `table` in `table[0] = 1` or `table.append(1)`
    uses: set[str]


def parse(cells: Sequence[str]) -> tuple[list[Statement], dict[int, str]]:
    """The statements in order, and the syntax errors by cell. Each cell is saved in the current folder."""
    statements, errors = [], {}
    for index, text in enumerate(cells):
        try:
            code = TransformerManager().transform_cell(re.sub(r"\A\s*%%(time|capture)\b.*", "", text))
            Path(_file(index)).write_text(code, encoding="utf-8")  # for tracebacks, and for Numba's cache
            statements += [_statement(index, node) for node in ast.parse(code).body]
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            errors[index] = f"{type(error).__name__}: {error}\n    {(getattr(error, 'text', '') or '').strip()}"
    imported = {name for s in statements if isinstance(s.node, ast.Import) for name in s.binds}
    for statement in statements:
        statement.changes.difference_update(imported)  # np.append(...) does not change np
    return statements, errors


def attempts(statements: list[Statement], name: str) -> list[int]:
    """Where the notebook defines an exercise, last first. `name = check(name)` defines nothing."""
    return [
        index
        for index, statement in reversed(list(enumerate(statements)))
        if name in statement.binds and not _is_check(statement.node)
    ]


def call_sites(statements: list[Statement], answer: int, name: str) -> list[int]:
    """Where the student may have tried an answer: at its check, or at the end of its own cell."""
    checks = [index for index, each in enumerate(statements) if index > answer and {"check", name} <= each.uses]
    last_of_cell = max(index for index, each in enumerate(statements) if each.cell == statements[answer].cell)
    return [*checks[:1], last_of_cell + 1]


def needed_by(statements: list[Statement], answer: int, called_at: int, supplied: Collection[str]) -> list[Statement]:
    """The answer and whatever defines the names that it uses, in notebook order after any `import *`."""
    chosen, todo = {answer}, [answer]
    while todo:
        user = todo.pop()
        for name in statements[user].uses - set(supplied) - (statements[answer].binds if user != answer else set()):
            new = set(_definers(statements, name, user, called_at)) - chosen
            chosen |= new
            todo += new
    return [each for each in statements if "*" in each.binds] + [statements[index] for index in sorted(chosen)]


def evaluate(statements: list[Statement], name: str, given: str, supplied: Mapping[str, Any]) -> Any:
    """Run the statements after the `given` imports in a namespace of their own, and return what `name` became."""
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(given, namespace)
    while statements:
        waiting: list[tuple[Statement, NameError]] = []
        for statement in statements:
            namespace.update(supplied)
            try:
                exec(compile(ast.Module([statement.node], []), _file(statement.cell), "exec"), namespace)
            except NameError as error:  # its cell may have been moved above one that it needs
                waiting.append((statement, error))
            except ImportError:
                if "*" not in statement.binds:
                    raise
        if len(waiting) == len(statements):
            raise waiting[0][1]
        statements = [statement for statement, _ in waiting]
    namespace.update(supplied)
    return namespace[name]


def _definers(statements: list[Statement], name: str, user: int, called_at: int) -> list[int]:
    """The nearest definition of `name` above its user, or else the first below, with the changes made to it."""
    end = user
    if isinstance(statements[user].node, ast.FunctionDef | ast.ClassDef):  # it looks names up when it is called
        if name in statements[user].binds:
            return []
        end = max(user, called_at)
    binders = [index for index, other in enumerate(statements) if name in other.binds and index != user]
    if not binders:
        return []
    start = max((index for index in binders if index < end), default=binders[0])
    stop = end if start < end else min([*binders[1:], len(statements)])
    return [start] + [index for index in range(start + 1, stop) if name in statements[index].changes]


def _is_check(node: ast.stmt) -> bool:
    call = node.value if isinstance(node, ast.Assign) else None
    return isinstance(call, ast.Call) and ast.unparse(call.func) in ("check", "lesson.check")


def _statement(cell: int, node: ast.stmt) -> Statement:
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        return Statement(cell, node, {"*"}, set(), set())
    code = ast.unparse(node)
    binds, uses, changes = bound_names(code), free_names(code), set()
    for part in () if isinstance(node, ast.FunctionDef | ast.ClassDef) else ast.walk(node):
        if isinstance(part, ast.AugAssign) and isinstance(part.target, ast.Name):
            uses.add(part.target.id)
        elif isinstance(part, ast.For | ast.comprehension):  # an earlier variable of that name is not needed
            uses -= {each.id for each in ast.walk(part.target) if isinstance(each, ast.Name)}
        elif (
            isinstance(part, ast.Subscript | ast.Attribute)
            and isinstance(part.value, ast.Name)
            and (isinstance(part.ctx, ast.Store) or getattr(part, "attr", "") in FILLERS)
        ):
            changes.add(part.value.id)
    return Statement(cell, node, binds, changes, uses)


def _file(cell: int) -> str:
    return f"cell_{cell + 1}.py"
