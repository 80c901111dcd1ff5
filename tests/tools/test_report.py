"""The page of `ukern bench --html`."""

import re
import sys
from html.parser import HTMLParser

import pytest

from ukern.core.program import Work
from ukern.harness.bench.measuring import Row
from ukern.harness.bench.timing import Timing

pytestmark = pytest.mark.host


class Page(HTMLParser):
    """The words in each section's charts, and every tag and reference."""

    def __init__(self, html):
        super().__init__()
        self.words, self.tags, self.references, self.section = {}, set(), [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.section = dict(attributes)["id"] if tag == "section" else self.section
        self.references += [value for name, value in attributes if re.search("href|src", name)]

    def handle_data(self, data):
        if self.lasttag == "text":
            self.words[self.section] = f"{self.words.get(self.section, '')} {data}"


def test_the_page_has_all_four_charts_and_loads_nothing(command, monkeypatch, tmp_path):
    monkeypatch.setattr("ukern.harness.bench.peers.installed", lambda: ["NumPy"])
    pattern = r"(uk_x32_transpose_\w+__scalar|^transpose/x32)/(32|64)$"
    options = "--peers", "--passes", 1, "--html", tmp_path / "r.html"
    assert command("bench", "--filter", pattern, *options)[0] == 0
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert re.search(r"float32 \d+ Gop/s.*memory \d+ GB/s", page.words["roofline"], re.DOTALL)
    assert "NumPy" in page.words["peers"] and "KiB" in page.words["sizes"]
    assert re.search("Plain calls.*Through plan", page.words["peers"], re.DOTALL)
    assert "8x8 scalar" in page.words["tiles"]
    assert all(reference.startswith(("#", "data:")) for reference in page.references)


def test_a_models_name_stays_text():
    from ukern.harness.bench.report.page import page

    name, timing = r"</svg><script>$\oops{$ & \x00", Timing((1e-3,) * 3, 1)
    rows = [Row(name, name, name, e, timing=timing, work=Work(9, 9)) for e in ("ukern", "NumPy")]
    parsed = Page(page([*rows, Row(name, "", "", "ukern", error=name)], name))
    assert "script" not in parsed.tags and name in parsed.words["peers"]


def test_the_missing_extra_is_named_before_anything_is_timed(command, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, output, errors = command("bench", "--html", tmp_path / "r.html")
    assert (status, output) == (2, "") and "ukern[plots]" in errors
