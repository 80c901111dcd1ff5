"""The docs list the operators that there are."""

from pathlib import Path

from ukern.harness.operators.networks.table import refreshed


def test_the_table_in_the_docs_is_fresh():
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    assert page == refreshed(page), "run `make operators`"
