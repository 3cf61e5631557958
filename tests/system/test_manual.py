"""The manual keeps up with the tables that the code is made from."""

import re

from harness import CLSERVED, ROOT, run

PAGES = {path: path.read_text() for path in [*ROOT.glob("docs/**/*.md"), *ROOT.glob("*.md")]}


def test_every_option_is_listed_with_its_default():
    page = PAGES[ROOT / "docs/admin/configuration.md"]
    listed = re.findall(r"^\| `(\w+)`(?: \(list\))? \| `?(.*?)`? \|", page, re.MULTILINE)
    declared = re.findall(r"^#(\w+) = ?(.*)", run(CLSERVED, "--print-config").stdout, re.MULTILINE)
    assert declared and dict(listed) == dict(declared)


def undescribed(page):
    """A request is described by a row of a table, or by a heading, that starts with its name."""
    table = "".join(path.read_text() for path in ROOT.glob("protocol/wire/messages/*.def"))
    names = set(re.findall(r"^(?:REQUEST|QUERY)\((\w+)", table, re.MULTILINE))
    return names - set(re.findall(r"^(?:\||#+) `(\w+)`", page, re.MULTILINE))


def test_every_request_and_query_is_described():
    page = PAGES[ROOT / "docs/internals/protocol.md"]
    assert not undescribed(page)
    assert undescribed(page.replace("| `launch`", "| The `launch`")) == {"launch"}


def test_the_first_program_is_the_example():
    assert (ROOT / "client/examples/first.c").read_text() in PAGES[ROOT / "docs/guide/c-api.md"]


def test_every_link_leads_somewhere():
    broken = []
    for path, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (path.parent / file).resolve() if file else path
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{path.name}: {file}#{anchor}")
    assert not broken
