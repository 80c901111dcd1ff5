"""Runs the Python examples of each page in order, in one interpreter and a new folder."""

import re
from pathlib import Path

import pytest
from calls import save_model

ROOT = Path(__file__).parents[2]
# A fence with a title is a whole file of the project; `make test-extending` builds those.
EXAMPLE = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if EXAMPLE.search(p.read_text())
]


def script(page):
    """The page with all but its examples blanked, so that a traceback has the page's line numbers."""
    text = page.read_text()
    lines = [""] * len(text.splitlines())
    for example in EXAMPLE.finditer(text):
        first, code = text.count("\n", 0, example.start(2)), example[2].splitlines()
        lines[first : first + len(code)] = [line.removeprefix(example[1]) for line in code]
    return "\n".join(lines)


def run_examples(page, python, tmp_path):
    if "model.onnx" in script(page):
        save_model(tmp_path / "model.onnx", resolution=224)
    code = f"exec(compile({script(page)!r}, {str(page)!r}, 'exec')); print('finished')"
    assert python(code, UKERN_PROFILE=str(tmp_path / "tuning.json")).endswith("finished")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, python, tmp_path):
    run_examples(page, python, tmp_path)


def test_no_example_escapes_by_another_spelling():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        fences = re.findall(
            r"^ *(?:```|~~~) *(py.*)", page.read_text(), re.MULTILINE | re.IGNORECASE
        )
        assert all(re.fullmatch(r"python( title=\S+)?", fence) for fence in fences), page.name
