"""pyproject.toml declares what the package imports, and no more."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [*PROJECT["dependencies"], *(r for e in EXTRAS if e != "dev" for r in EXTRAS[e])]
# Each of these is pinned by a package that is declared.
COMES_WITH = {"pydantic-core": "pydantic", "distributed": "dask", "cloudpickle": "dask"}


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def imported_distributions():
    modules = set()
    for file in (ROOT / "regpipe").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    owners, others = packages_distributions(), modules - {"regpipe", *sys.stdlib_module_names}
    return {COMES_WITH.get(name, name) for name in names(owners[module][0] for module in others)}


def test_every_import_is_declared_and_every_dependency_is_imported():
    imported = imported_distributions()
    assert imported - names(FOR_USERS) == set()
    assert names(PROJECT["dependencies"]) - imported == set()


def test_every_dependency_has_a_lower_bound_and_a_pin():
    assert [line for line in FOR_USERS if ">=" not in line] == []
    pinned = names((ROOT / "constraints.txt").read_text("utf-8").split())
    assert names([*FOR_USERS, *EXTRAS["dev"]]) - pinned == {"regpipe"}
