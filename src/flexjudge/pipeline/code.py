"""The part of flexjudge's own code that a stage can run. A change to any other part leaves its cached result valid."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from flexjudge.records.base import digest_of

PACKAGE = Path(__file__).parents[1]
# Their modules are imported by a listing, and not by a name in the code.
_LISTED = ("flexjudge.sources.benchmarks", "flexjudge.gate.checks")


def code_digest(*modules: str, package: Path = PACKAGE) -> str:
    """Comments, docstrings and layout are no part of it."""
    return digest_of({name: _read(package, name)[0] for name in modules_behind(*modules, package=package)})


def modules_behind(*modules: str, package: Path = PACKAGE) -> set[str]:
    """These, and all that they import or name, even inside a function."""
    found, waiting = set(), list(modules)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _read(package, name)[1]
    return found


@cache
def _files(package: Path) -> dict[str, Path]:
    named = {".".join(path.relative_to(package.parent).with_suffix("").parts): path for path in package.rglob("*.py")}
    return {name.removesuffix(".__init__"): path for name, path in named.items()}


@cache
def _read(package: Path, name: str) -> tuple[str, set[str]]:
    """A module's digest, and the modules that it leads to."""
    files = _files(package)
    tree = ast.parse(files[name].read_bytes())
    needed = {name.rpartition(".")[0]}
    for node in ast.walk(tree):
        if isinstance(body := vars(node).get("body"), list):
            vars(node)["body"] = [statement for statement in body if not _is_text(statement)]
        needed.update(_names_in(node))
    if name in _LISTED:
        needed |= {other for other in files if other.startswith(f"{name}.")}
    # The top of the package names the whole public interface, which it loads only on demand.
    return digest_of(ast.dump(tree)), needed & files.keys() if "." in name else set()


def _is_text(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _names_in(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(str() as module, names):
            yield module
            yield from (f"{module}.{alias.name}" for alias in names)
        # As in `python -m flexjudge.training.worker`.
        case ast.Constant(str() as text):
            yield text
