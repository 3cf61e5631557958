"""The reference pages list exactly what the headers, the package and the sources have."""

import ast
import re

import pytest
from harness import ROOT

PACKAGE = ROOT / "client/python/src/clserve"
PRODUCT = ("client", "common", "daemon", "kernels", "protocol")


def c_functions():
    found = set()
    for header in (ROOT / "client/include").rglob("*.h"):
        names = re.findall(r"^CLS_API\s[^(;]*?(\w+)\(", header.read_text(), re.MULTILINE)
        found |= {(f"clserve/{header.name}", name) for name in names}
    return found


def spelled(definition):
    """A function's name and parameters without `self` or annotations; else the name alone."""
    decorators = map(ast.unparse, definition.decorator_list)
    if isinstance(definition, ast.ClassDef) or {"property", f"{definition.name}.setter"} & {
        *decorators
    }:
        return definition.name
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    parameters = re.sub(r"^self\b(, /)?(, )?", "", ast.unparse(definition.args))
    return f"{definition.name}({parameters})"


def members(definition, private_classes):
    """Those of a class itself, and those that it inherits from classes with no public name."""
    found = set()
    for base in definition.bases:
        name = ast.unparse(base)
        if inherited := private_classes.get(name) or private_classes.get(name.rpartition(".")[2]):
            found |= members(inherited, private_classes)
    for statement in definition.body:
        is_method = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
        if is_method:
            found.add(spelled(statement))
        for node in ast.walk(statement):
            if not isinstance(getattr(node, "ctx", None), ast.Store):
                continue
            if isinstance(node, ast.Name) and not is_method:
                found.add(node.id)
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                found.add(node.attr)
    return {member for member in found if not member.startswith("_")}


def definitions(tree):
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return {node.name: node for node in tree.body if isinstance(node, kinds)}


def exported(tree):
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    return [name for name in definitions(tree) if not name.startswith("_")]


def python_names():
    trees = {path.stem: ast.parse(path.read_text()) for path in PACKAGE.glob("*.py")}
    modules = {f"clserve.{stem}": tree for stem, tree in trees.items() if stem[0] != "_"}
    modules["clserve"] = trees["__init__"]
    private_classes = {
        name: node
        for stem, tree in trees.items()
        for name, node in definitions(tree).items()
        if stem[0] == "_" and name not in exported(trees["__init__"])
    }
    native = definitions(ast.parse((PACKAGE / "_native.pyi").read_text()))
    private_classes["_native.Array"] = native["Array"]
    found = {("clserve", "__version__")}
    for module, tree in modules.items():
        known = definitions(tree)
        for node in tree.body:
            if isinstance(node, ast.ImportFrom) and node.level and node.module in trees:
                known = definitions(trees[node.module]) | known
        for name in exported(tree):
            node = known.get(name)
            found.add((module, spelled(node) if node else name))
            if isinstance(node, ast.ClassDef):
                own = members(node, private_classes)
                if name != "Error" and name.endswith("Error"):
                    own -= {"code"}  # each only gives Error.code another value
                found |= {(module, f"{name}.{member}") for member in own}
    return found


def variables():
    return {
        ("clserve's own", name)
        for folder in PRODUCT
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".c", ".h", ".def", ".py") and "examples" not in path.parts
        for name in re.findall(r"""["'](CLSERVE_[A-Z0-9_]+)["'=]""", path.read_text())
    }


def listed(page, prefix):
    """The code that starts each row of a table, with the second-level heading above it."""
    return [
        (heading.strip("`"), entry)
        for heading, text in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", page, re.MULTILINE)
        for entry in re.findall(rf"^\| `({prefix}[^`]*)` \| \S.* \|$", text, re.MULTILINE)
    ]


PAGES = [
    ("c-functions.md", "cls_", c_functions),
    ("python-api.md", "", python_names),
    ("environment.md", "CLSERVE_", variables),
]


def differences(page, prefix, declared):
    """What the page lacks, and what it has too much of."""
    entries = listed(page, prefix)
    extra = {entry for entry in entries if entry not in declared or entries.count(entry) > 1}
    return declared - set(entries), extra


@pytest.mark.parametrize(("name", "prefix", "find"), PAGES)
def test_the_page_lists_what_the_sources_have(name, prefix, find):
    page = (ROOT / "docs/reference" / name).read_text()
    missing, extra = differences(page, prefix, find())
    assert not missing, f"add these to {name}"
    assert not extra, f"these are repeated in {name}, or not in the sources"


@pytest.mark.parametrize(("name", "prefix", "find"), PAGES)
def test_a_wrong_row_is_noticed_in_both_directions(name, prefix, find):
    page = (ROOT / "docs/reference" / name).read_text()
    heading, entry = listed(page, prefix)[0]
    missing, extra = differences(page.replace(f"| `{entry}`", f"| `{entry}2`"), prefix, find())
    assert (heading, entry) in missing
    assert (heading, f"{entry}2") in extra
