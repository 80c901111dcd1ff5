"""Follows each page's links, and runs its Python examples in order, in one interpreter and a new folder."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# A fence with a title is a whole file of the project; `make test-extending` builds those.
EXAMPLE = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
MANUAL = ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))
PAGES = [page for page in MANUAL if EXAMPLE.search(page.read_text())]
FENCE = re.compile(r"^ *```.*?^ *```$", re.MULTILINE | re.DOTALL)


def script(page):
    """The page with all but its examples blanked, so that a traceback has the page's line numbers."""
    text = page.read_text()
    lines = [""] * len(text.splitlines())
    for example in EXAMPLE.finditer(text):
        first, code = text.count("\n", 0, example.start(2)), example[2].splitlines()
        lines[first : first + len(code)] = [line.removeprefix(example[1]) for line in code]
    return "\n".join(lines)


def run_examples(page, python, tmp_path):
    code = f"exec(compile({script(page)!r}, {str(page)!r}, 'exec')); print('finished')"
    assert python(code, UKERN_PROFILE=str(tmp_path / "tuning.json")).endswith("finished")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, python, tmp_path):
    run_examples(page, python, tmp_path)


def test_no_example_escapes_by_another_spelling():
    for page in MANUAL:
        fences = re.findall(
            r"^ *(?:```|~~~) *(py.*)", page.read_text(), re.MULTILINE | re.IGNORECASE
        )
        assert all(re.fullmatch(r"python( title=\S+)?", fence) for fence in fences), page.name


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCE.sub("", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
