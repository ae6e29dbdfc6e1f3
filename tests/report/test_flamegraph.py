"""Tests the flame graph in Chromium. Every test must end without a script error or a request."""

import re
from urllib.parse import quote, urlsplit

import pytest
from selenium.webdriver.common.keys import Keys

from harness.browser import chromium
from harness.reporting import Builder, report, run_report, store_name, top_rows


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


def test_hidden_frames(show, shop):
    page = show("--show=query|parse", "--hide=parse", shop)
    assert page.rows() == [["all"], ["query"]]
    assert page.text("#summary").startswith("cpu: 250 ms in 25 samples  ·  ? truncated")


def test_the_interpreter_is_folded_until_asked_for(show, script):
    def own_shares():
        return {row[2]: float(row[0].split()[-1][:-1]) for row in page.table()}

    def of_the_table(*options):
        return {name: row.self_share for name, row in top_rows(report(*options, script)).items()}

    page = show(script)
    assert page.rows()[3][:3] == ["Cart.total", "solve", "save"]
    assert own_shares() == of_the_table()
    page.paste("long_add")
    assert page.text("#matched") == "No match outside the interpreter's frames"
    page.press(Keys.ESCAPE)
    page.click("Cart.total")
    page.find("#interpreter").click()
    page = page.open(page.driver.current_url)
    assert own_shares() == of_the_table("--interpreter-frames")
    assert page.text("#details-name") == "Cart.total"
    assert page.hover("PyNumber_Add")["Kind"] == "part of the interpreter"
    page.press("n")
    assert own_shares() == of_the_table()

    page = show("--interpreter-frames", script)
    assert own_shares() == of_the_table("--interpreter-frames")
    page.press("n")
    page = page.open(page.driver.current_url)
    assert own_shares() == of_the_table()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_language_has_its_colour(browser, show, script, scheme):
    def is_green(name):
        red, green, blue = page.colour(name)
        return green > max(red, blue)

    browser.emulate(scheme=scheme)
    page = show("--interpreter-frames", script)
    assert page.texts("#legend canvas") == ["Python", "native", "kernel"]
    assert all(map(is_green, ["<module>", "Cart.total", "save", "cost"]))
    assert not any(map(is_green, ["solve", "write", "ksys_write", "Py_RunMain"]))
    assert page.hover("save") == {"Total": "200 ms (20.00%)", "Self": "0 (0.00%)",
                                  "Source": "/app/store.py:31", "Module": "[python]"}


def test_states_and_idle_threads(show, waiting):
    page = show(waiting)
    assert page.text("#summary").startswith("wall: 10.0 s")
    assert page.text("#idle") == "Idle threads · 1.50 min"
    assert len({tuple(page.colour(state)) for state in ("[sleeping]", "[io]", "[runnable]")}) == 3
    assert page.hover("[io]")["Total"] == "3.00 s (30.00%)"
    page.choose("#state", "state:io")
    assert page.rows()[3:] == [["save"], ["sys_fsync"], ["[io]"]]
    page.choose("#state", "")
    page.find("#idle").click()
    page = page.open(page.driver.current_url)
    assert page.hover("take_job")["Total"] == "1.50 min (90.00%)"
    page.choose("#type", "cpu")
    assert page.rows() == [["all"], ["main"], ["serve"], ["render"]]
    page = show("--thread=pool", waiting)
    assert page.rows()[2] == ["take_job"] and not page.find("#idle").is_displayed()
    assert ["waker: unlock"] in show("--wakers", "--state=sleeping", waiting).rows()


def test_a_native_profile_has_nothing_to_unfold(show, shop):
    page = show(shop)
    page.press("n")
    assert not page.find("#interpreter").is_displayed()
    assert "interpreter" not in page.driver.current_url.partition("#")[2]
    assert page.texts("#legend canvas") == ["inlined", "kernel", "truncated"]


def test_zoom_and_back(show, shop):
    page = show(shop)
    page.click("serve")
    assert page.rows() == [["all"], ["main"], ["serve"], ["parse", "render"],
                           ["next_token", "render"], ["render"]]
    assert page.text("#status") == "600 ms (60.00%)  serve"
    assert page.hover("render")["Of the zoom"] == "33.33%"
    page.driver.back()
    page.wait_for_redraw()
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


def test_a_query_is_text_or_an_expression_but_never_both(show):
    page = show("-", stdin=b"""main;Task::operator() 10\nmain;operator new 50\nmain;[unknown] 4
        main;a.b 1\nmain;axb 2\nmain;sha1 8\nmain;Bits::operator| 5\nmain;evil\xe2\x80\xae 20""")
    for query, share, is_expression in [
            ("operator()", 10, False), ("[unknown]", 4, False), ("a.b", 1, False),
            ("operator|", 5, False), ("sha[0-9]", 8, True), ("^a.b$", 3, True), ("sha1|", 8, True),
            # A name that the profile lacks must not turn into an expression.
            ("[kernel]", 0, False), ("operator*", 0, False), ("operator||", 0, False),
            ("operator new ", 50, False), ("\t sha1\xa0", 8, False), ("evil\u202e", 20, False)]:
        page.paste(query)
        expected = f"Matched {share}.00% in" if share else "No match"
        assert page.text("#matched").startswith(expected), query
        assert page.texts("#regex[aria-pressed=true]") == [".*"] * is_expression, query
    page.paste("a.b")
    page.find("#regex").click()
    assert page.open(page.driver.current_url).text("#matched") == "Matched 3.00% in 2 functions"
    page.paste("a(")
    assert page.text("#matched") == "Not a regular expression"


def test_enter_twice_zooms_to_a_match_that_is_not_drawn(show):
    page = show("-", stdin=b"""main;busy;spin 100000\nmain;setup;malloc 2\nmain;rare;malloc 3
                               main;rare;xmalloc 9\nmain;setup;free 1""")
    page.press("/", "malloc", Keys.ENTER)
    assert page.text("#status") == "3 (0.00%)  not drawn; Enter zooms to malloc"
    page.press(Keys.ENTER)
    assert page.rows() == [["all"], ["main"], ["rare"], ["malloc"]]
    # This one lies outside the zoom.
    page.press("/", "free", Keys.ENTER, Keys.ENTER)
    assert page.rows() == [["all"], ["main"], ["setup"], ["free"]]
    page.press("m", "/", "spin", Keys.ENTER, Keys.ENTER)
    assert page.text("#status") == "The selected function is not in this graph"
    assert page.rows() == [["all"], ["free"]]


def test_details_follow_the_search_and_the_filters(show, shop):
    page = show(shop)
    page.click("render")
    page.press("/", "flush")
    assert page.text("#details-name") == "flush"
    page.press(Keys.ENTER, Keys.ESCAPE)
    page.choose("#process", "pid:20")
    assert page.text("#details-name") == "parse"
    page.find("#rows tr").click()
    page.press("/", "nothing")
    page.text("#details-name")
    assert not page.find("#details").is_displayed()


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


def test_a_process_is_named_after_what_it_mostly_ran(show):
    builder = Builder()
    for comm, count in ("bash", 1), ("env", 2), ("python3", 97):
        builder.add([comm], count, pid=7, tid=7, comm=comm, thread=comm)
    page = show("-", stdin=builder.bytes())
    for menu in "#process", "#thread":
        assert page.texts(f"{menu} option")[1:] == [
            "python3 7 (also env, bash) · 100.00%", "python3 · 97.00%", "env · 2.00%",
            "bash · 1.00%"]


def test_a_long_menu_says_so_and_can_list_the_rest(show):
    builder = Builder()
    for pid in range(1, 621):
        builder.add(["main"], 1000 - pid, pid=pid, comm=f"job{pid}")
    page = show("-", stdin=builder.bytes())
    assert page.texts("#process option")[501:] == ["120 more …"]
    page.choose("#process", "more")
    assert len(page.texts("#process option")) == 621
    page.choose("#process", "pid:620")
    assert "in 380 samples" in page.text("#summary")


@pytest.mark.parametrize("width", [700, 360])
def test_no_number_is_cut_off_in_a_narrow_window(show, browser, tmp_path, width):
    (tmp_path / "old").write_text("main;grew 1\nmain;shrank 9\n")
    browser.emulate(width=width)
    page = show("--base", tmp_path / "old", "-", stdin=b"main;grew 5001\nmain;shrank 2")
    assert [text.strip() for text in page.shown("#rows td.amount")] == [
        "+50000.00%", "+50000.00%", "~ −70.00%", "~ −70.00%", "0.00%", "+49930.00%"]
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")


def test_shortened_names_keep_what_tells_them_apart(show, browser):
    scope = "store::detail::HashTable<std::pair<{}, std::allocator<std::byte> >, " + "Policy, " * 9
    names = {"float": scope.format("float") + "X>::insert(int)",
             "short": scope.format("short") + "X>::insert(int)",
             "Key": scope.format("long") + "X>::insert(Key const&)",
             "Node": scope.format("long") + "X>::insert(Node&&)",
             "fast": "zip_" + "block_" * 12 + "fast" + "_step" * 12,
             "lazy": "zip_" + "block_" * 12 + "lazy" + "_step" * 12}
    browser.emulate(width=900)
    page = show("-", stdin="".join(f"main;{name} {106 - rank}\n"
                                   for rank, name in enumerate(names.values())).encode())
    page.press("/", "main", Keys.ENTER, Keys.ESCAPE)
    for labels in page.rows()[2], page.shown("#callees li"), page.shown("#rows td:nth-child(3)"):
        assert [word for word, label in zip(names, labels) if word in label] == list(names), labels
        assert all("insert" in label for label in labels[:4]), labels
    assert [row[2] for row in page.table()] == [*names.values(), "main"]


def test_functions_of_one_name_in_two_programs_stay_apart(show, tmp_path):
    for program, count in ("alpha", 30), ("beta", 70):
        builder = Builder().add([f"main@{program}.c:3", f"process@{program}.c:9"], count,
                                comm=program)
        builder.message.mapping[0].filename = builder.string(f"/bin/{program}")
        builder.save(tmp_path / f"{program}.pb.gz")
    page = show(tmp_path / "alpha.pb.gz", tmp_path / "beta.pb.gz")
    rows = page.table()[:2]
    assert [(row[0], row[3]) for row in rows] == [("700 ms 70.00%", "beta"),
                                                  ("300 ms 30.00%", "alpha")]
    assert page.rows()[2] == [row[2] for row in rows] and rows[0][2] != rows[1][2]
    assert page.hover(rows[1][2])["Source"] == "alpha.c:9"
    page.click(rows[1][2])
    assert page.open(page.driver.current_url).texts("#lines li") == ["30.00% alpha.c:9"]
    page.paste("^process$")
    assert page.text("#matched") == "Matched 100.00% in 2 functions"


def test_lost_samples_and_damaged_files_are_in_view(show, tmp_path):
    store = tmp_path / "store"
    store.mkdir()
    for start, written in (6000, 26), (6060, 100):
        builder = Builder(start=start).add(["main"], written)
        builder.message.comment.append(builder.string(
            f"samples: 100 taken, {written} written, {100 - written} lost (ring-full)"))
        builder.save(store / store_name(start))
    (store / store_name(6120)).write_bytes(b"\x1f\x8b damaged")
    page = show(store)
    assert "0.0% truncated  ·  37.0% lost" in page.text("#summary")
    notices = page.find("#notices").text
    assert "74 of 200" in notices and "1 file could not be read" in notices
    assert store_name(6120) in notices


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
    page.wait_for_redraw()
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
    # The colours differ in red and blue, so that they are distinct in red-green colour blindness.
    warmth = {name: page.colour(name)[0] - page.colour(name)[2] for name in page.rows()[2]}
    assert warmth["new"] > 100 and warmth["gone"] < warmth["less"] < -100 < warmth["same"] < 0


def test_a_difference_sorts_by_sign(show, tmp_path):
    (tmp_path / "old").write_text("a 50\nb 50\nc 50\nd 50\n")
    page = show("--base", tmp_path / "old", "-", stdin=b"a 90\nb 20\nc 70\nd 40")
    for order in "acdb", "bdca", "abcd":
        page.find("[data-sort=self]").click()
        assert "".join(row[2] for row in page.table()) == order


def test_a_filtered_difference_compares_with_the_filtered_base(show, tmp_path):
    old = Builder().add(["a"], 100, comm="a").add(["[truncated: no-rule]", "b"], 900, comm="b")
    new = Builder().add(["a"], 200, comm="a").add(["b"], 900, comm="b").add(["c"], 50, comm="c")
    page = show("--sample-type=samples", "--base", old.save(tmp_path / "old"), "-",
                stdin=new.bytes())
    assert "90.0% → 0.0% truncated" in page.text("#summary")
    assert page.texts("#process option")[1:] == ["b · 0.00%", "a · +10.00%", "c · +5.00%"]
    page.choose("#process", "comm:a")
    assert page.text("#summary").startswith("samples: 100 → 200 (+100.00%)")
    assert not page.find("#notices").is_displayed()
    page.choose("#process", "comm:c")
    assert page.text("#summary").startswith("samples: 0 → 50 (new)")
    assert "The base has no samples in this selection" in page.find("#notices").text


def test_a_selection_that_empties_the_base_is_still_a_difference(show, tmp_path):
    (tmp_path / "old").write_text("b 5\n")
    page = show("--base", tmp_path / "old", "--focus", "a", "-", stdin=b"a 5")
    assert page.text("#summary").startswith("samples: 0 → 5 (new, within noise)")


def test_fractional_counts_read_as_they_were_written(show):
    page = show("-", stdin=b"main;a 2.5\nmain;b 0.125")
    assert page.text("#summary").startswith("samples: 2.625  ")
    assert page.table()[0][0] == "2.5 95.24%"


def test_a_stack_4000_deep(show):
    page = show("-", stdin=f"main;{'ping;pong;' * 2000}leaf 3\nmain;other 1".encode())
    assert page.rows() == [["all"], ["main"], ["ping  ×2000", "other"], ["pong  ×2000"], ["leaf"]]
    page.press("r")
    page.find("#graph").send_keys(Keys.END, Keys.ENTER)
    page.open(page.driver.current_url)
    assert page.rows()[-2:] == [["pong"], ["leaf"]]
    assert page.run("return document.getElementById('graph').scrollTop") > 3950 * 19


def test_many_shared_root_frames_are_scrolled_past(show):
    shared, branch = (";".join(f"{name}{row}" for row in range(40)) for name in "tb")
    page = show("-", stdin=f"{shared};{branch} 1\n{shared};other 1".encode())
    assert ["b0", "other"] in page.rows()
    page.find("#above").click()
    page.wait_for_redraw()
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


def test_controls_are_escaped_wherever_text_is_shown(show):
    controls = "\x85\x9b\u061c\u200e\u200f\u202a\u202e\u2066\u2069"
    text = f"a{controls}z"
    builder = Builder(["samples/count", f"{text}/{text}"])
    builder.add([f"{text}@{text}:1"], [1, 1], comm=text, thread=text)
    builder.message.mapping[0].filename = builder.string(text)
    builder.message.comment.append(builder.string(text))
    page = show("-", "--title", text, stdin=builder.bytes())
    name = r"a\x85\x9b\u061c\u200e\u200f\u202a\u202e\u2066\u2069z"
    assert page.hover(name)["Module"] == page.text("h1") == name
    for fragment in "", f"#thread=thread:{quote(text)}&process=comm:{quote(text)}x":
        page.driver.get(page.driver.current_url.split("#")[0] + fragment)
        shown = page.texts("title, body > :not(script)") + page.run(
            "return [...document.querySelectorAll('[title]')].map((element) => element.title)")
        assert not set(controls) & set("".join(shown))


def test_an_empty_graph_says_why_and_offers_the_way_out(show, shop):
    page = show(shop, "--focus", "nothing")
    assert re.search("No sample is in the selection .*nothing", page.find("#empty").text)
    page = show(shop)
    page.click("flush")
    page.press("m")
    page.choose("#process", "pid:20")
    assert "The function at which the graph starts" in page.find("#empty").text
    page.find("#empty-action").click()
    assert page.rows()[2] == ["query", "query"]
    page.open(page.driver.current_url.split("#")[0] + "#process=pid:99")
    assert "No sample matches pid=99." in page.find("#empty").text
    page.find("#empty-action").click()
    assert "in 100 samples" in page.text("#summary")
    assert "process" not in urlsplit(page.driver.current_url).fragment


@pytest.mark.parametrize("content", [b"", Builder().bytes()], ids=["no types", "no samples"])
def test_empty_profile(show, content):
    page = show("-", stdin=content)
    page.find("#graph").send_keys(Keys.DOWN, Keys.ENTER, "i", "r", "m", "/", "x", Keys.ENTER)
    assert page.find("#empty").is_displayed() and page.table() == []
