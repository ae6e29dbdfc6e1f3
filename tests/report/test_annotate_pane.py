"""Tests the pane of `report --source` in Chromium."""

import re
import shutil
import time

import pytest

from harness.annotating import AddressBuilder, annotate, objdump, symbols
from harness.browser import chromium
from harness.build import output_of
from harness.paths import WORKLOADS
from harness.reporting import Builder, run_report
from harness.timeline import Timeline


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def show(browser, tmp_path):
    path = tmp_path / "flame.html"

    def show(*arguments, fragment=""):
        run_report("--source", "-o", path, *arguments, check=True, cwd=tmp_path)
        return browser.open(path.as_uri() + fragment)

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


def test_the_amounts_follow_the_range_and_the_menus(show, tmp_path):
    """The two instructions are on one line, so only their addresses tell the samples apart."""
    (tmp_path / "one.c").write_text("int main(int n, char **v) { return n / v[0][0] % v[1][0]; }")
    program = tmp_path / "one"
    output_of("gcc", "-O2", "-g", tmp_path / "one.c", "-o", program)
    first, second = list(filter(symbols(program)["main"].__contains__, objdump(program)))[:2]
    path = (AddressBuilder(program, start=int(time.time()), seconds=2)
            .add([first], 3, at=[100, 200, 300], comm="a").add([second], 1, at=[400], comm="a")
            .add([second], 4, at=[1100, 1200, 1300, 1400], comm="b").save(tmp_path / "p.pb.gz"))

    def shares(page):
        page.wait_for_redraw()
        assert ["100.00%", "100.00%", "1"] in rows(page, ".code-line", 0, 1, 2)
        return [own for own, in rows(page, ".code-instruction", 0)[:2]]

    page = show(path, fragment="#code=on")
    assert shares(page) == ["37.50%", "62.50%"]
    Timeline(page).drag(0.01, 0.5)
    assert shares(page) == ["75.00%", "25.00%"]
    for fragment, expected in [("process=comm:b", ["", "100.00%"]),
                               ("range=0-1&base=1-2", ["75.00%", "25.00%"])]:
        assert shares(show(path, fragment=f"#code=on&{fragment}")) == expected
    page = show("--base", path, "--debug-dir", program, path, path, fragment="#code=on")
    assert shares(page) == ["37.50%", "62.50%"] and "newer side" in page.text("#code-caption")


def test_the_amounts_follow_the_sample_type(show, tmp_path):
    path = (Builder(types=["allocated/bytes", "in_use/bytes"]).add(["f@a.c:1"], [30, 0])
            .add(["f@a.c:2", "f@a.c:2"], [10, 10]).save(tmp_path / "heap.pb.gz"))
    assert rows(show(path, fragment="#code=on"), ".code-line", 1) == [[""], ["100.00%"]]
    page = show(path, fragment="#code=on&type=allocated")
    page.wait_for_redraw()
    assert rows(page, ".code-line", 1) == [["75.00%"], ["25.00%"]]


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
