"""The Python examples of the README and the manual run."""

import re
from pathlib import Path

import api_page
import ops_page
import pytest

ROOT = Path(__file__).parents[2]
# runtime.md loads an artifact that its reader has made.
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/runtime.md"})]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for file, anchor in re.findall(r"[\w`]\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to #{anchor}"


@pytest.mark.parametrize("writer", [api_page, ops_page], ids=["api", "ops"])
def test_generated_page_is_current(writer):
    assert writer.PAGE.read_text() == writer.render(), writer.__doc__
