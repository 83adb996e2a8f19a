"""Lift a definition out of its module, as text that stands alone in a notebook cell."""

import ast
import builtins
import inspect
import re
import symtable
import sys
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from importlib import import_module

from labkit.core.errors import LabError
from labkit.course.exercise import Exercise

TASK_COLUMNS = 88  # code cells do not wrap, and a laptop shows about this much


@dataclass(frozen=True)
class Definition:
    module: str
    name: str
    text: str

    def needs(self) -> set[str]:
        """The names that it takes from its module, those in annotations too."""
        return free_names(self.text) - {self.name} - set(vars(builtins))


def definition(module: str, name: str) -> Definition:
    """The text of a top-level function, class or constant, with its decorators."""
    source = _source(module)
    for node in ast.parse(source).body:
        if not isinstance(node, ast.Import | ast.ImportFrom) and name in bound_names(ast.unparse(node)):
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
            return Definition(module, name, "\n".join(source.splitlines()[first - 1 : node.end_lineno]))
    raise LabError(f"{module} does not define {name}: import it from the module that does.")


def solution(exercise: Exercise) -> Definition:
    found = definition(exercise.reference.__module__, exercise.name)
    if not found.text.startswith(("def ", "class ")):
        raise LabError(f"The exercise {exercise.name} must be a function or class with no decorator.")
    return found


def stub(exercise: Exercise) -> str:
    """The solution with each body that the student writes cut down to its docstring."""
    text = solution(exercise).text
    top = ast.parse(text).body[0]
    assert isinstance(top, ast.FunctionDef | ast.ClassDef)
    if not ast.get_docstring(top):
        raise LabError(f"The exercise {exercise.name} needs a docstring: it is the student's task.")
    lines = text.splitlines()
    for node in reversed([top] if isinstance(top, ast.FunctionDef) else top.body):
        if isinstance(node, ast.FunctionDef) and node.name not in exercise.given:
            first = node.body[0]
            start = (first.end_lineno or 0) if ast.get_docstring(node) else first.lineno - 1
            while lines[start - 1].lstrip().startswith("#"):  # a comment above the first line gives it away
                start -= 1
            body = ["raise NotImplementedError  # your code here"]
            if node.name == "__init__":
                body.insert(0, "super().__init__()")
            lines[start : node.end_lineno] = [" " * first.col_offset + line for line in body]
    return re.sub(r'(?ms)^ *""".*?"""', lambda docstring: _narrowed(docstring[0]), "\n".join(lines))


def imports(definitions: Iterable[Definition], present: Collection[str] = ()) -> str:
    """Import lines for whatever the definitions need, apart from the names `present` in the notebook already."""
    plain: set[str] = set()
    by_module: dict[str, set[str]] = {}
    for each in definitions:
        imported = module_imports(each.module)
        for name in each.needs() - set(present):
            if name.startswith("_"):
                raise LabError(f"{each.name} uses {name}, which is private: make it public, or write it out.")
            module, words = imported.get(name, (each.module, name))
            if module:
                by_module.setdefault(module, set()).add(words)
            else:
                plain.add(words)
    lines = [f"import {words}" for words in sorted(plain)]
    lines += [f"from {module} import {', '.join(sorted(by_module[module]))}" for module in by_module]
    return "\n".join(sorted(lines, key=lambda line: ("labkit" in line, line.startswith("from"), line)))


def stub_imports(exercise: Exercise) -> str:
    """What an exercise may take for granted. Helpers in an instructor's private module are not handed out."""
    found = solution(exercise)
    hidden = set() if found.module.startswith("labkit.") else found.needs() - set(module_imports(found.module))
    if leaked := hidden & free_names(stub(exercise)):
        raise LabError(f"The stub of {exercise.name} uses {min(leaked)}, which students cannot import.")
    return imports([found], present=hidden)


def module_imports(module: str) -> dict[str, tuple[str, str]]:
    """Each imported name -> (the module after `from`, or "", and the words after `import`)."""
    return {
        alias.asname or alias.name.partition(".")[0]: (getattr(node, "module", ""), ast.unparse(alias))
        for node in ast.walk(ast.parse(_source(module)))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }


def free_names(code: str) -> set[str]:
    """The global names that some code reads, at any depth."""
    names, tables = set(), [symtable.symtable(code, "cell", "exec")]
    for table in tables:
        names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
        tables += table.get_children()
    return names


def bound_names(code: str) -> set[str]:
    """The global names that some code defines, assigns or imports at its top level."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.comprehension):  # its variable is its own, though Python 3.12 lists it outside
            node.target = ast.Tuple([])
    symbols = symtable.symtable(ast.unparse(tree), "cell", "exec").get_symbols()
    return {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}


def _narrowed(docstring: str) -> str:
    joined = re.sub(rf"(?m)^(.{{{TASK_COLUMNS},}}[^.:\n])\n +(?=[^\s\"])", r"\1 ", docstring)  # sentences that ran on
    lines = []
    for line in joined.splitlines():
        indent = " " * (len(line) - len(line.lstrip()))
        lines += textwrap.wrap(line, TASK_COLUMNS, subsequent_indent=indent, break_on_hyphens=False) or [""]
    return "\n".join(lines)


def _source(module: str) -> str:
    return inspect.getsource(sys.modules.get(module) or import_module(module))
