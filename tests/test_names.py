import ast
from collections import defaultdict

from tests.support.commands import ROOT

NOT_ALIASES = {"TypeVar", "ParamSpec", "TypeVarTuple"}


def public_types(statements):
    """Classes and aliases at a module's top level. An alias is told from a constant by its capitals."""
    for statement in statements:
        match statement:
            case ast.ClassDef(name=name) if not name.startswith("_"):
                yield name
            case ast.Assign(value=ast.Call(func=ast.Name(id=maker))) if maker in NOT_ALIASES:
                pass
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if name[0].isupper() and not name.isupper():
                    yield name
            case ast.If(body=body, orelse=other):
                yield from public_types([*body, *other])


def shared_names(package):
    homes = defaultdict(list)
    for path in sorted(package.rglob("*.py")):
        for name in set(public_types(ast.parse(path.read_text()).body)):
            homes[name].append(path.relative_to(package).as_posix())
    return {name: paths for name, paths in homes.items() if len(paths) > 1}


def test_no_two_public_types_share_a_name():
    assert shared_names(ROOT / "src/flexjudge") == {}


def test_a_class_and_an_alias_of_one_name_are_found(tmp_path):
    harmless = "Kind = TypeVar('Kind')\nLIMIT = 1\nclass _Own: ...\n"
    (tmp_path / "one.py").write_text(harmless + "class Job: ...")
    (tmp_path / "two.py").write_text(harmless + "if TYPE_CHECKING:\n    Job = int | str")
    assert shared_names(tmp_path) == {"Job": ["one.py", "two.py"]}
