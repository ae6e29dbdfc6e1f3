"""The page that a real daemon serves at `/`, in real Chromium."""

import calendar
from urllib.parse import parse_qs, urlsplit

import pytest
from selenium.webdriver.common.keys import Keys

from harness.browser import chromium
from harness.build import workload
from harness.daemon import Daemon, held
from harness.recording import wait_until
from harness.reporting import Builder, store_name

# In Berlin, the hour from 02:00 occurred twice on that day. This is 02:00 for the second time.
START = calendar.timegm((2024, 10, 27, 1, 0, 0))
FIRST_MINUTE = "since=2024-10-27T01:00:00Z&until=2024-10-27T01:01:00Z"


@pytest.fixture(scope="module")
def page():
    with chromium() as page:
        page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride",
                                    {"timezoneId": "Europe/Berlin"})
        yield page


@pytest.fixture
def daemon(lab, cgroup):
    """Has three stored minutes with 1, 10 and 100 samples, and a damaged fourth."""
    (lab.folder / "store").mkdir()
    for minute in range(3):
        start = START + 60 * minute
        (Builder(start=start).add(["main", "serve"], 10**minute, comm="web")
         .save(lab.folder / "store" / store_name(start)))
    (lab.folder / "store" / store_name(START + 180)).write_bytes(b"\x1f\x8b damaged")
    return Daemon(lab, ["--cgroup", cgroup], **{"max-age": "3650d", "interval": "1h"})


def pick(page, field, time):
    page.run("arguments[0].value = arguments[1];"
             "arguments[0].dispatchEvent(new Event('input', {bubbles: true}))",
             page.find(field), time)


def picked(page):
    return [page.find(field).get_property("value")[11:] for field in ("#since", "#until")]


def test_a_copied_link_shows_the_same_data_later(lab, cgroup, page):
    target = held(lab, workload("chain"), 600)
    (cgroup / "inner" / "cgroup.procs").write_text(str(target.pid))
    daemon = Daemon(lab, ["--cgroup", cgroup], interval="1s", frequency=99)
    target.stdin.close()
    wait_until(lambda: daemon.stored().labelled(thread="working").samples, "a stored sample")
    links = {}
    for path in "/", "/?since=1h&until=2099-01-01&thread=working":
        page.open(daemon.url(path))
        links[page.driver.current_url] = page.text("#summary"), page.table()
    stored = len(daemon.files())
    wait_until(lambda: len(daemon.files()) > stored + 1, "more profiles")
    for link, (summary, table) in links.items():
        assert table and (page.open(link).text("#summary"), page.table()) == (summary, table)
    page.loading(page.find("[data-minutes='5']").click)
    assert page.text("#summary") != summary
    assert parse_qs(urlsplit(page.driver.current_url).query)["thread"] == ["working"]


def test_the_picker_and_the_graph_show_one_range(daemon, page):
    page.open(daemon.url(f"/?{FIRST_MINUTE}"))
    page.press("/", "serve")
    # The same range again: the store may have changed since.
    page.loading(page.find("#show-range").click)
    assert "in 1 samples" in page.text("#summary")
    pick(page, "#until", "2024-10-27T02:03:00")
    page.loading(page.find("#show-range").click)
    assert "in 111 samples" in page.text("#summary") and picked(page) == ["02:00", "02:03"]
    assert page.text("#matched") == "Matched 100.00% in 1 function"
    page.driver.back()
    wait_until(lambda: "in 1 samples" in page.text("#summary"), "the earlier page")
    page.wait_for_redraw()
    assert picked(page) == ["02:00", "02:01"]
    page.loading(page.find("#later").click)
    assert "in 10 samples" in page.text("#summary")
    page.loading(lambda: page.find("#duration").send_keys("520 weeks", Keys.ENTER))
    assert "in 111 samples" in page.text("#summary")
    assert store_name(START + 180) in page.find("#notices").text


def test_an_empty_page_says_why_and_its_filters_can_be_removed(daemon, page):
    page.open(daemon.url("/?since=2024-01-01&until=2024-01-02&comm=db%E2%80%AE&unit=x"))
    assert "No profile is stored in this range" in page.find("#empty").text
    page.loading(page.find("#empty-action").click)
    assert r"No sample in this range matches comm=db\u202e, unit=x." in page.find("#empty").text
    page.loading(page.find("#address-filters button:last-child").click)
    assert page.texts("#address-filters .name") == [r"comm=db\u202e"]
    page.open(daemon.url("/?since=2024-10-27&until=2024-10-28&comm=db"))
    page.loading(page.find("#empty-action").click)
    assert "in 111 samples" in page.text("#summary")
    assert set(parse_qs(urlsplit(page.driver.current_url).query)) == {"since", "until"}
    page.open(daemon.url("/?since=2024-10-27T01:03:00Z&until=2024-10-27T01:04:00Z"))
    assert "None of the files could be read" in page.find("#empty").text


def test_the_picker_keeps_the_filters_and_the_view(daemon, page):
    minute = "2024-10-27T01:0{}:00Z".format
    for button, since in ("#earlier", 0), ("#show-range", 1):
        page.open(daemon.url(f"/?comm=web&since={minute(1)}&until={minute(2)}#view=inverted"))
        page.loading(page.find(button).click)
        url = urlsplit(page.driver.current_url)
        assert url.fragment == "view=inverted"
        assert parse_qs(url.query) == {"comm": ["web"], "since": [minute(since)],
                                       "until": [minute(since + 1)]}
    assert not page.open(daemon.url("/")).find("#later").is_enabled()
