"""Tests the pane of `report --source` in Chromium."""

import re
import shutil

import pytest

from harness.annotating import AddressBuilder, annotate, objdump, symbols
from harness.browser import chromium
from harness.build import output_of
from harness.paths import WORKLOADS
from harness.reporting import Builder, run_report


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def show(browser, tmp_path):
    path = tmp_path / "flame.html"

    def show(profile):
        run_report("--source", "-o", path, profile, check=True, cwd=tmp_path)
        return browser.open(path.as_uri())

    yield show
    assert browser.errors() == []
    assert {re.split("[?#]", url)[0] for url in browser.requests()} == {path.as_uri()}


def rows(page, column, *cells):
    return page.run("""
        const [column, cells] = arguments;
        return [...document.querySelectorAll(column)].map((row) =>
          cells.map((cell) => row.children[cell].textContent));""", column, cells)


def test_the_pane_shows_the_selected_function(show, tmp_path):
    sources, program = shutil.copytree(WORKLOADS / "annotate", tmp_path / "src"), tmp_path / "hot"
    output_of("gcc", "-O2", "-g", sources / "hot.c", "-o", program)
    profile, functions = AddressBuilder(program), symbols(program)
    for address in objdump(program):
        if address in functions["crunch"] or address in functions["choose"]:
            profile.add([address], 3 if address in functions["crunch"] else 1)
    path = profile.save(tmp_path / "profile.pb.gz")
    listing, page = annotate("crunch", path), show(path)
    whole = sum(row.counts[1] for row in listing.lines.values())

    def shares(row):
        return [f"{100 * count / whole:.2f}%" if count else "" for count in row.counts]

    assert page.text("#details-name") == "crunch" and not page.find("#code").is_displayed()
    page.find("#code-button").click()
    assert rows(page, ".code-line", 0, 1, 2, 3) == [
        [*shares(row), str(line), row.text] for line, row in listing.lines.items()]
    assert rows(page, ".code-instruction", 0, 1, 2) == [
        [*shares(row), f"{address:x}"] for address, row in listing.instructions.items()]

    line = next(line for line, row in listing.lines.items() if "the line that calls" in row.text)
    page.find(f".code-line[data-line='{line}']").click()
    assert any("<choose>" in text for text in page.texts(".code-instruction.code-marked"))
    page.run("[...document.querySelectorAll('.code-jump')]"
             ".find((jump) => jump.textContent.includes('<crunch.cold>')).click()")
    assert rows(page, ".code-marked", 2) == [[f"{functions['crunch.cold'].start:x}"]]

    page.find("#rows tr:nth-child(2)").click()
    name = page.text("#details-name")
    assert page.text("#code-name") == name != "crunch"
    page.open(page.driver.current_url)
    assert page.text("#code-name") == name and page.find("#code").is_displayed()
    page.press("s")
    assert not page.find("#code").is_displayed()


def test_source_stays_text(show, tmp_path):
    lines = ["</script><script>document.title = 'run'</script>", "<!--<script>",
             "<img src=x onerror=alert(1)> &amp; \u202e\u2028"]
    (tmp_path / "<b>.py").write_text("\n".join(lines))
    profile = Builder().add([f"<i>f</i>@{tmp_path}/<b>.py:2"], 1).save(tmp_path / "odd.pb.gz")
    page = show(profile)
    assert page.text("#details-name") == "<i>f</i>"
    page.press("s")
    assert page.texts(".code-line .code-text") == [
        *lines[:2], r"<img src=x onerror=alert(1)> &amp; \xe2\x80\xae\xe2\x80\xa8"]
    assert page.texts("#code img, #code b, #code i, #code-sources b") == []
    assert page.driver.title != "run" and "<b>.py" in page.text("#code-sources")
