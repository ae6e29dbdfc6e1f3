"""The flame graph in real Chromium. Every test ends with no error and no request."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from selenium.webdriver.common.keys import Keys

from harness.browser import chromium
from harness.reporting import Builder, report, run_report, top_rows


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page that `unspool report` makes from these arguments."""
    path = tmp_path / "flame.html"

    def show(*arguments, edit=str, **options):
        path.write_text(edit(run_report("--format=html", *arguments, check=True,
                                        **options).stdout.decode()))
        return browser.open(path.as_uri())

    yield show
    assert browser.errors() == []
    assert {re.split("[?#]", url)[0] for url in browser.requests()} == {path.as_uri()}
    browser.emulate()


def test_first_view(show, shop):
    page = show(shop)
    assert page.text("#summary").startswith("cpu: 1.00 s in 100 samples  ·  5.0% truncated")
    assert page.rows()[2:4] == [["serve", "query", "flush", "query"],
                                ["parse", "render", "parse", "sys_write"]]
    assert page.hover("parse") == {"Total": "400 ms (40.00%)", "Self": "100 ms (10.00%)",
                                   "Source": "parse.c:7 (75%)", "": "parse.c:9 (25%)",
                                   "Module": "/bin/app"}
    left, middle, right = (page.position(name)[0] for name in ("serve", "query", "flush"))
    assert (middle - left) / (right - middle) == pytest.approx(60 / 20, rel=0.01)
    page.choose("#type", "samples")
    assert page.hover("serve")["Total"] == "60 (60.00%)"


def test_zoom_and_back(show, shop):
    page = show(shop)
    page.click("serve")
    assert page.rows() == [["all"], ["main"], ["serve"], ["parse", "render"],
                           ["next_token", "render"], ["render"]]
    assert page.text("#status") == "600 ms (60.00%)  serve"
    assert page.hover("render")["Of the zoom"] == "33.33%"
    page.driver.back()
    page.settle()
    assert len(page.rows()[2]) == 4


@pytest.mark.parametrize("query, matched", [
    ("parse", "Matched 60.00% in 1 function"), ("parse|token", "Matched 60.00% in 2 functions"),
    ("^(ren|que)", "Matched 45.00% in 2 functions"), ("[trunc", "Matched 5.00% in 1 function"),
    ("Parse", "No match")])
def test_search(show, shop, query, matched):
    page = show(shop)
    page.press("/", query)
    assert page.text("#matched") == matched
    assert len(page.table()) == int(re.sub(r".* in (\d).*|No match", r"0\1", matched))


def test_inverted(show, shop):
    page = show(shop)
    page.find("#inverted").click()
    assert page.rows()[1] == ["next_token", "parse", "render", "sys_write", "query"]
    page.press("i", "i")
    page.find("#rows tr").click()
    assert page.text("#details-name") == "parse"
    page.find("#merge").click()
    assert page.rows()[1:3] == [["parse"], ["serve", "query"]]
    assert page.hover("serve")["Total"] == "400 ms (40.00%)"


def test_filters(show, shop):
    page = show(shop)
    assert page.texts("#process option") == ["All processes", "web 10 · 75.00%", "db 20 · 25.00%"]
    page.choose("#process", "pid:10")
    assert page.text("#summary").startswith("cpu: 750 ms in 75 samples  ·  0.0% truncated")
    assert page.texts("#thread option")[1:] == ["worker 11 · 80.00%", "log 12 · 20.00%"]
    page.choose("#thread", "tid:12")
    assert page.rows() == [["all"], ["main"], ["flush"], ["sys_write"]]
    page.choose("#process", "pid:20")
    assert page.table()[0][:3] == ["200 ms 80.00%", "200 ms 80.00%", "parse"]


def test_table_is_sorted_and_linked(show, shop):
    page = show(shop)
    assert page.table()[0] == ["300 ms 30.00%", "600 ms 60.00%", "parse", "app"]
    page.find("[data-sort=total]").click()
    assert page.table()[0][2] == "main"
    for _ in range(2):
        page.find("[data-sort=name]").click()
    assert page.table()[0][2] == "sys_write"
    plain = page.colour("sys_write")
    page.find("#rows tr").click()
    assert page.colour("sys_write", -13) != plain
    page.click("parse")
    assert page.texts("#rows [aria-current] td")[2] == "parse"
    assert page.texts("#callers li") == ["40.00% serve", "20.00% query"]
    assert page.texts("#callees li") == ["30.00% next_token"]
    assert sorted(page.texts("#lines li")) == ["30.00% parse.c:7", "30.00% parse.c:9"]
    page.find("#callers button").click()
    assert page.text("#details-amounts") == "Self 0 (0.00%), total 600 ms (60.00%)"


def test_table_of_a_real_profile_agrees_with_top(show, own_profiles):
    expected = top_rows(report("--sample-type=samples", own_profiles[0]))
    table = show("--sample-type=samples", own_profiles[0]).table()
    assert len(table) == 100
    for own, total, name, _ in table:
        counts = [cell.split()[0].replace(",", "") for cell in (own, total)]
        assert counts == [expected[name].self, expected[name].total]


def test_kinds_of_frames_are_told_apart(show, shop):
    page = show(shop)
    assert page.texts("#legend canvas") == ["inlined", "kernel", "truncated"]
    assert [label["text"] for label in page.labels()
            if "italic" in label["font"] and "%" not in label["text"]] == ["next_token"]
    assert page.colour("sys_write", 4) != page.colour("sys_write")
    assert page.colour("flush", 4) == page.colour("flush")
    truncated = page.rows()[1][1]
    assert len({tuple(page.colour(truncated, y)) for y in range(-12, 4)}) > 1
    assert [page.hover(name)["Kind"] for name in ("sys_write", "next_token", truncated)] == [
        "in the kernel", "inlined into its caller", "the callers of these stacks are unknown"]


def test_keyboard_alone(show, shop):
    page = show(shop)
    for _ in range(20):
        page.press(Keys.TAB)
        if page.run("return document.activeElement.id") == "graph":
            break
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.text("#status") == "200 ms (20.00%)  query"
    assert page.text("#tooltip strong") == "query"
    page.press(Keys.ENTER)
    assert page.rows()[2] == ["query"]
    page.press(Keys.BACKSPACE)
    assert page.rows()[1:3] == [["main"], ["serve", "query", "flush"]]
    page.press(Keys.ESCAPE, Keys.END)
    assert page.text("#status") == "300 ms (30.00%)  next_token"
    page.press("/", "flu", Keys.ENTER, Keys.ESCAPE)
    assert (page.text("#details-name"), page.text("#matched")) == ("flush", "")
    page.press(*[Keys.TAB] * 6, Keys.DOWN)
    assert page.text("#details-name") == page.texts("#rows :focus td")[2] != "flush"
    page.press("?")
    assert page.find("#help").is_displayed()


def test_the_fragment_keeps_the_view(show, shop):
    page = show(shop)
    page.choose("#process", "pid:10")
    page.find("#inverted").click()
    page.click("render")
    page.find("#theme").click()
    page.press("/", "serve &#")

    def view():
        return page.rows(), page.text("body > main"), page.text("#matched"), page.colour("all")

    before, url = view(), page.driver.current_url
    page.open(url)
    assert view() == before
    page.open(url.split("#")[0] + "#zoom=a*x.%3C&type=no&sort=__proto__&from=.&process=%3Cb%3E")
    assert page.rows()[2] == ["serve", "query", "flush", "query"]


def test_light_and_dark(show, shop):
    page = show(shop)
    light = page.colour("main")
    page.emulate(scheme="dark")
    page.settle()
    assert sum(page.colour("main")) < 400 < sum(light)
    assert page.find("body").value_of_css_property("background-color") == "rgba(20, 23, 28, 1)"


def test_difference(show, tmp_path):
    (tmp_path / "old").write_text("main;same 10\nmain;less 30\nmain;gone 10\n")
    page = show("--base", tmp_path / "old", "-", stdin=b"main;same 10\nmain;less 5\nmain;new 85")
    assert page.text("#summary").startswith("samples: 50 → 100 (+100.00%)")
    assert page.rows()[2] == ["new", "less", "gone", "same"]
    assert {"+170.00%", "−50.00%"} <= {label["text"] for label in page.labels()}
    assert page.hover("less") == {"Change": "−25 (−50.00%)", "Self": "−25 (−50.00%)",
                                  "Before": "30", "After": "5 (−83.33%)"}
    assert [row[2] for row in page.table()] == ["new", "less", "gone", "main", "same"]
    # Red against blue, which needs no cone for green.
    warmth = {name: page.colour(name)[0] - page.colour(name)[2] for name in page.rows()[2]}
    assert warmth["new"] > 100 and warmth["gone"] < warmth["less"] < -100 < warmth["same"] < 0


def test_a_stack_4000_deep(show):
    page = show("-", stdin=f"main;{'ping;pong;' * 2000}leaf 3\nmain;other 1".encode())
    assert page.rows() == [["all"], ["main"], ["ping  ×2000", "other"], ["pong  ×2000"], ["leaf"]]
    page.press("r")
    page.find("#graph").send_keys(Keys.END, Keys.ENTER)
    page.open(page.driver.current_url)
    assert page.rows()[-2:] == [["pong"], ["leaf"]]
    assert page.run("return document.getElementById('graph').scrollTop") > 3950 * 19


def test_a_long_trunk_is_scrolled_past(show):
    trunk, branch = (";".join(f"{name}{row}" for row in range(40)) for name in "tb")
    page = show("-", stdin=f"{trunk};{branch} 1\n{trunk};other 1".encode())
    assert ["b0", "other"] in page.rows()
    page.find("#above").click()
    page.settle()
    assert page.rows()[0] == ["all"]


def test_hostile_names_appear_as_text(show):
    names = ["</script><script>window.hit=1</script>", "<img src=//example.org/ onerror=hit=1>",
             "<!--<script>", "\"'`${hit=1}\\", "__proto__", "&lt;"]
    builder = Builder(["<img src=x>/constructor", "cpu/__proto__"])
    for name in names:
        builder.add([names[0], f"{name}@{name}:1"], [1, 1], comm=name, thread=name, cgroup=name)
    builder.add(["flip\u202e\x1b\u2028"], [1, 1])
    builder.message.comment.append(builder.string(names[0]))
    page = show("-", "--title", names[0], "--ignore", names[2] + "!", stdin=builder.bytes())
    assert {row[2] for row in page.table()} == {*names, r"flip\u202e\x1b\u2028"}
    assert page.text("h1") == page.text("#comments") == names[0]
    page.choose("#process", f"comm:{names[1]}")
    page.click(names[1])
    assert page.hover(names[1])["Source"] == f"{names[1]}:1"
    assert page.text("#details-name") == names[1]
    assert page.run("return [window.hit, document.images.length, document.scripts.length]") == [
        None, 0, 2]


@pytest.mark.parametrize("content", [b"", Builder().bytes()], ids=["no types", "no samples"])
def test_empty_profile(show, content):
    page = show("-", stdin=content)
    page.find("#graph").send_keys(Keys.DOWN, Keys.ENTER, "i", "r", "m", "/", "x", Keys.ENTER)
    assert page.find("#empty").is_displayed() and page.table() == []


def test_picker_of_a_time_range(show, shop):
    noon = 1_773_489_600_000
    times = {"since": noon, "until": noon + 600_000, "first": 1, "last": noon + 600_000}
    page = show(shop, edit=lambda html: html.replace(
        '{"title":', f'{{"range":{json.dumps(times)},"title":'))
    page.driver.get(page.driver.current_url + "?comm=web#view=inverted")
    assert not page.find("#later").is_enabled()
    for button, since, until in ("#earlier", "11:50", "12:00"), ("#show-range", "12:00", "12:10"):
        page.find(button).click()
        url = urlsplit(page.driver.current_url)
        assert url.fragment == "view=inverted"
        assert parse_qs(url.query) == {"comm": ["web"], "since": [f"2026-03-14T{since}:00Z"],
                                       "until": [f"2026-03-14T{until}:00Z"]}
