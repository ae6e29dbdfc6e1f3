"""Differences per second, the marks of sampling noise, and `--fail-above`."""

import json
import math
import random
import re

import pytest

from harness.reporting import Builder, folded, refusal, report, run_report, store_name, top_rows
from harness.waits import TYPES as WALL_TYPES

NOON = 1_773_489_600  # 2026-03-14 12:00 UTC
MILLISECOND = 10**6
GROWN = 3


def profile(counts, **options):
    builder = Builder(**options)
    for name, count in counts.items():
        builder.add(["main", *name.split(";")], count)
    return builder


@pytest.fixture
def sides(tmp_path):
    """Saves two profiles, or dicts of counts, and returns the arguments that compare them."""
    def save(old, new):
        return ["--base", *((profile(side) if isinstance(side, dict) else side)
                            .save(tmp_path / f"{name}.pb.gz")
                            for name, side in [("old", old), ("new", new)])]
    return save


def as_json(*arguments):
    return json.loads(report("--format=json", *arguments))


def beyond_noise(*arguments):
    return {row["name"] for row in as_json(*arguments)["rows"]
            if row["self"]["within_noise"] is False}


def check(*arguments, threshold="5%", **options):
    result = run_report("--fail-above", threshold, *arguments, **options)
    return result.returncode, result.stderr.decode()


def test_the_table_marks_what_is_within_noise(sides):
    text = report(*sides({"a": 1000, "b": 1000, "c": 5}, {"a": 1030, "b": 1300, "c": 5}))
    assert re.search(r"\n +\+3.00s +\+14.96% +\+3.00s +\+14.96%  b\n", text)
    assert re.search(r"\n *~\+300.00ms +\+1.50% +~\+300.00ms +\+1.50%  a\n", text)
    assert "change: +16.46% of the base\n~ marks a change that is within sampling noise\n" in text
    assert "+1.00% of the base, which is within" in report(*sides({"a": 100}, {"a": 101}))
    assert "noise" not in report(*sides({"a": 100}, {"a": 300}))


def test_the_limit_rises_with_the_number_of_rows(sides):
    """These are the examples of noise.h."""
    others = {f"f{number}": 1 for number in range(295)}
    old, new = {"a": 100, "b": 100}, {"a": 170, "b": 180, "c": 14, "d": 15}
    assert beyond_noise(*sides(old | others, new | others)) == {"b", "d"}
    assert beyond_noise(*sides(old, new)) == {"a", "b", "c", "d"}


def binomial_tail(count, total, share):
    return sum(math.comb(total, k) * share**k * (1 - share)**(total - k)
               for k in range(count, total + 1))


@pytest.mark.parametrize("times_as_long", [1, 3, 1000])
def test_the_marks_agree_with_the_exact_binomial_test(sides, times_as_long):
    pairs = {f"{old}-{new}": (old, new) for old in (0, 1, 5, 30, 200) for new in range(1, 400, 7)}
    old, new = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    marked = beyond_noise("--per-second", *sides(
        profile(old, start=NOON, seconds=times_as_long), profile(new, start=NOON, seconds=1)))
    share, limit = 1 / (1 + times_as_long), 1 / (40 * 2 * (len(pairs) + 1))
    for name, (old, new) in pairs.items():
        chance = min(binomial_tail(new, old + new, share), binomial_tail(old, old + new, 1 - share))
        assert chance < limit if name in marked else chance > limit / 50, name
    assert 0 < len(marked) < len(pairs)


@pytest.mark.parametrize("flags", [[], ["--sample-type=cpu"], ["--sample-type=samples"]], ids=str)
@pytest.mark.parametrize("scaling", [[], ["--normalize"], ["--per-second"]], ids=str)
@pytest.mark.parametrize("is_saved", [False, True], ids=["direct", "saved"])
def test_noise_is_judged_by_the_real_counts(sides, tmp_path, flags, scaling, is_saved):
    """Scaled to the newer side's rate, the base's 4 samples would look like 400."""
    longer = 10 if scaling else 1
    old = profile({"few": 4, "many": 400, "rest": 10000}, period=100 * MILLISECOND, start=NOON)
    new = profile({"few": 100 * longer, "many": 60000 * longer, "rest": 980300 * longer},
                  period=MILLISECOND, start=NOON, seconds=60 * longer)
    inputs = [*scaling, *sides(old, new)]
    if is_saved:
        report(*inputs, "-o", tmp_path / "difference.pb.gz")
        inputs = [tmp_path / "difference.pb.gz"]
    assert beyond_noise(*flags, *inputs) == {"many"}
    few, = (row["self"] for row in as_json(*flags, *inputs)["rows"] if row["name"] == "few")
    assert (few["base_samples"], few["samples"]) == (4, 100 * longer)


@pytest.mark.parametrize("flags", [[], ["--sample-type=samples"]], ids=str)
def test_a_merge_of_rates_is_as_uncertain_as_its_lowest(sides, tmp_path, flags):
    """The newer side has over 1000 samples of `f`, but 5 of them make up the whole change."""
    coarse = profile({"f": 5}, period=200 * MILLISECOND).save(tmp_path / "coarse.pb.gz")
    fine = [profile({"f": 1000}, period=MILLISECOND) for _ in range(2)]
    assert beyond_noise(*flags, *sides(*fine), coarse) == set()


def test_a_few_heavy_samples_are_noise(sides):
    def writes(heavy):
        return (Builder(types=["samples/count", "size/bytes"], period=10)
                .add(["a", "write"], [5000, 50000]).add(["b", "write"], [heavy, heavy << 20]))

    assert beyond_noise(*sides(writes(1), writes(4))) == set()
    assert beyond_noise(*sides(writes(100), writes(400))) == {"write"}


def test_an_exact_count_has_no_noise(sides):
    def calls(count, period):
        return Builder(types=["samples/count", "calls/count"], period=period).add(["f"], count)

    assert beyond_noise(*sides(calls(10, 1), calls(11, 1))) == {"f"}
    assert beyond_noise(*sides(calls(10, 2), calls(11, 2))) == set()


def test_a_long_wait_is_exact_unless_the_period_was_raised(sides):
    def sleep(seconds):
        return (Builder(types=WALL_TYPES).comment("samples: 1 taken, 1 written")
                .add(["sleep"], [1, 0, seconds * 10**9, seconds * 10**9], state="sleeping"))

    assert beyond_noise(*sides(sleep(1), sleep(3))) == {"sleep"}
    assert beyond_noise("--sample-type=off_cpu", *sides(sleep(1), sleep(3))) == {"sleep"}
    raised = sleep(1).comment("waits: at times picked at random below 4096 ms")
    assert beyond_noise(*sides(raised, sleep(3))) == set()


def test_idle_threads_do_not_skew_equal_totals(sides):
    def server(idle_seconds):
        return (Builder(types=WALL_TYPES).add(["work"], [1000, 10**10, 0, 10**10], state="running")
                .add(["pool"], [1, 0, *[idle_seconds * 10**9] * 2], state="sleeping", idle="yes"))

    inputs = ["--normalize", *sides(server(90), server(10))]
    assert "No change." in report(*inputs)
    assert check(*inputs)[0] == check("--format=folded", *inputs)[0] == 0
    assert as_json("--idle", *inputs)["change"]["value"] == 0
    assert "work" in beyond_noise("--idle", *inputs)


def test_an_input_without_counts_says_so(sides, go_profiles, tmp_path):
    # Go samples its heap, so the two profiles may be equal. Their sum differs from either.
    heaps = ["--sample-type=alloc_space", "--base", go_profiles["heap"][0], *go_profiles["heap"]]
    assert "The input has no counts of samples" in report(*heaps) and "~" not in report(*heaps)
    assert {row["self"]["within_noise"] for row in as_json(*heaps)["rows"]} == {None}
    timed = Builder(types=["cpu/nanoseconds"]).add(["main"], [10**9])
    assert "has no counts" in report("--sample-type=cpu", *sides(timed, {"a": 101}))
    (tmp_path / "old").write_text("a 1\n")
    assert "has no counts" in report("--base", tmp_path / "old", "-", stdin=b"a 2.5")
    assert "taken for counts" in report("--base", tmp_path / "old", "-", stdin=b"a 2")


@pytest.mark.parametrize("factor", ["nan", "0", "-1", "1e999", "1" * 500, "x"], ids=lambda t: t[:5])
def test_a_damaged_comment_on_scaling_only_costs_the_marks(factor):
    saved = (Builder().add(["f"], 5).add(["f"], -9, **{"pprof::base": "true"}).comment(
        "difference: scaling per-second; the base covers 0 ns; values times 1 and 1; "
        f"a sample counts {factor} and 1"))
    text = report("-", stdin=saved.bytes())
    assert "has no counts" in text and top_rows(text)["f"].self == "-40.00ms"


@pytest.fixture
def store(tmp_path):
    """Four minutes with a gap of six among them, and then one minute with more work."""
    for minute in 0, 1, 8, 9, 10:
        start = NOON + 60 * minute
        counts = {"steady": 600, "rising": 1200 if minute == 10 else 600}
        (profile(counts, start=start).comment("command: unspool daemon")
         .save(tmp_path / store_name(start)))
    return [tmp_path, "--since=2026-03-14 12:10", "--base-until=2026-03-14 12:10"]


def test_per_second_shows_a_rise_in_the_total(store):
    text = report(*store, "--per-second")
    assert text.startswith("cpu: 300.00ms/s in 1800 samples;")
    assert "Base: 200.00ms/s; change: +50.00% of the base\n" in text and "covers 240.00 s" in text
    assert {name: row.self for name, row in top_rows(text).items()} == {
        "rising": "+100.00ms/s", "main": "0"}
    assert as_json(*store, "--per-second")["change"]["value"] == 10**8
    assert folded(*store, "--per-second") == {"main;rising": 2400}
    assert top_rows(report(*store, "--per-second", "--focus=rising"))["rising"].self_share == 50


def test_unequal_ranges_are_subtracted_as_they_are_with_a_notice(store, sides):
    text = report(*store)
    assert "change: -62.50%" in text and "60.00 s and the base 240.00 s; add --per-second" in text
    assert "per-second" not in report(*store, "--base-since=2026-03-14 12:09")
    runs = sides(profile({"f": 100}, start=NOON, seconds=1),
                 profile({"f": 300}, start=NOON, seconds=3))
    assert "per-second" not in report(*runs)


def test_rounding_does_not_look_like_a_selection(sides):
    assert "Selected" not in report("--per-second", "--sample-type=samples", *sides(
        profile({"f": 100}, start=NOON, seconds=3), profile({"f": 100}, start=NOON, seconds=7)))


def test_per_second_needs_durations(sides, store):
    timed = profile({"f": 1}, start=NOON)
    assert "the base does not say for how long" in refusal("--per-second", *sides({"f": 1}, timed))
    assert "the input does not say" in refusal("--per-second", *sides(timed, {"f": 1}))
    result = run_report(*store, "--per-second", "--since=2026-03-15")
    assert result.returncode == 125 and b"the newer side covers no time" in result.stderr


def test_the_check_names_what_has_grown(sides):
    inputs = sides({"parse": 4000, "draw": 6000}, {"parse": 5000, "draw": 6000})
    status, text = check(*inputs, "-q")
    assert status == GROWN and "the total has grown by 10.00%" in text and "draw" not in text
    assert "unspool: parse has grown by 10.00% of the base\n" in text
    assert check(*inputs, threshold="10.5") == (0, "")
    assert check(*inputs, "--focus=parse", threshold="20")[0] == GROWN
    assert check("--base", inputs[2], inputs[1]) == (0, "")
    assert check(*inputs, "--by=module")[1].count("app has grown") == 1


def test_the_check_finds_growth_that_another_function_makes_up_for(sides):
    leaves = [f"parse;leaf{number}" for number in range(20)]
    status, text = check(*sides(dict.fromkeys(leaves, 200) | {"draw": 6000},
                                dict.fromkeys(leaves, 250) | {"draw": 5000}))
    assert status == GROWN and "total" not in text and "have grown: parse by 10.00%\n" in text


@pytest.mark.parametrize("name", ["a.txt", "a.folded", "a.html", "a.pb.gz"])
def test_the_check_leaves_every_format_as_it_is(sides, tmp_path, name):
    inputs = ["--sample-type=cpu", *sides({"f": 1000}, {"f": 2000}), "-o"]
    report(*inputs, tmp_path / name)
    assert check(*inputs, tmp_path / f"checked-{name}")[0] == GROWN
    if name.endswith(".gz"):
        assert folded(tmp_path / f"checked-{name}") == {"main;f": 10**10}
    else:
        assert (tmp_path / name).read_text() == (tmp_path / f"checked-{name}").read_text()


def test_a_page_of_one_sample_type_keeps_the_counts_that_judge_noise(sides):
    def page_data(*arguments):
        text = report("--format=html", *arguments)
        return json.loads(re.search(r'id="data">(.*?)</script>', text, re.S)[1])

    inputs = sides(profile({"f": 100}, period=10 * MILLISECOND),
                   profile({"f": 1100}, period=MILLISECOND))
    chosen, whole = page_data("--sample-type=cpu", *inputs), page_data(*inputs)
    assert chosen["noiseModels"][chosen["defaultType"]]["base"]["countOfSample"] == 10
    assert all(chosen[key] == whole[key] for key in ["types", "noiseModels", "stacks"])
    timed = Builder(types=["cpu/nanoseconds"]).add(["f"], [10**9])
    assert len(page_data("--sample-type=cpu", *sides(timed, {"f": 101}))["types"]) == 1


def test_the_check_in_json(sides):
    result = run_report("--format=json", "--fail-above=5", *sides({"f": 1000}, {"f": 2000}))
    assert json.loads(result.stdout)["check"] == {
        "result": "grown", "reason": None, "threshold_percent": 5, "total_has_grown": True,
        "noise_percent": pytest.approx(12.5, abs=0.1),
        "grown": [{"name": "f", "column": "self", "percent": 100},
                  {"name": "main", "column": "total", "percent": 100}]}


def lossy(lost):
    return profile({"f": 9000}).comment(
        f"samples: {9000 + lost} taken, 9000 written, {lost} lost (ring-full)")


def events(name):
    return profile({"f": 9000}, types=["samples/count", f"{name}/count"])


@pytest.mark.parametrize("old, new, flags, cause", [
    ({}, {"f": 9000}, [], "the base has no samples"),
    ({"f": 9000}, {}, [], "the newer side has no samples"),
    ({"f": 9000}, {"f": 9000}, ["--focus=typo"], "has no samples"),
    ({"f": 9000}, lossy(1000), [], "the newer side has lost 10.0%"),
    (lossy(1000), {"f": 9000}, [], "the base has lost 10.0%"),
    ({"f": 5}, {"f": 9}, [], "so few samples"),
    (Builder(types=["cpu/ms"]).add(["f"], [9000]), Builder(types=["cpu/ms"]).add(["f"], [9000]), [],
     "no counts"),
    (events("cycles"), events("page-faults"), ["--sample-type=samples"], "different events"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_check_does_not_pass_what_it_cannot_judge(sides, old, new, flags, cause):
    result = run_report("-q", "--fail-above=5", "--format=json", *sides(old, new), *flags)
    assert result.returncode == 125 and cause in result.stderr.decode()
    outcome = json.loads(result.stdout)["check"]
    assert outcome["result"] == "undecided" and cause in outcome["reason"]


def test_the_check_of_a_store(store):
    status, text = check(*store)
    assert status == 125 and "different lengths of time; add --per-second" in text
    assert check(*store, "--per-second")[0] == GROWN
    (store[0] / store_name(NOON)).write_bytes(b"\x1f\x8b")
    status, text = check(*store, "--per-second")
    assert status == 125 and "1 of the files of the base could not be read" in text


def test_a_weak_check_warns(sides):
    status, text = check("-q", *sides({"f": 9000}, lossy(50)))
    assert status == 0 and "warning: 0.6% of the samples were lost" in text
    status, text = check("-q", *sides({"f": 200}, {"f": 240}))
    assert status == 0 and "warning: with so few samples, the total could grow by 29" in text


@pytest.mark.parametrize("threshold", ["5", "5%", " 5.0 % ", "+5%"])
def test_the_forms_of_a_threshold(sides, threshold):
    assert check(*sides({"f": 10**5}, {"f": 104900}), threshold=threshold)[0] == 0
    assert check(*sides({"f": 10**5}, {"f": 105100}), threshold=threshold)[0] == GROWN


@pytest.mark.parametrize("threshold", ["", "%", "-5", "2,5", "nan", "0x10", "1e2", "5ms", "1.2.3"])
def test_a_bad_threshold(shop, threshold):
    assert "give a percentage" in refusal(shop, "--base", shop, "--fail-above", threshold)


def test_options_that_do_not_go_together(shop):
    assert "add --base" in refusal(shop, "--fail-above=5")
    assert "add --base" in refusal(shop, "--per-second")
    assert "give one of them" in refusal(shop, "--base", shop, "--per-second", "--normalize")


def simulated(generator, size, extra=0):
    """Samples 300 functions with shares of 1/rank. The tenth gets `extra` of the total on top."""
    weights = [1 / rank for rank in range(1, 301)]
    weights[9] += extra * sum(weights)
    due, count = size * (1 + extra), 0
    while (due := due - generator.expovariate(1)) > 0:
        count += 1
    counts = [0] * len(weights)
    for rank in generator.choices(range(len(weights)), weights, k=count):
        counts[rank] += 1
    return "".join(f"main;part{rank % 7};f{rank} {n}\n" for rank, n in enumerate(counts) if n)


def test_chance_rarely_fails_the_check_and_a_regression_does(tmp_path):
    """With a threshold of 0, only the rule for noise holds the check back."""
    generator = random.Random(1)

    def fails(extra):
        (tmp_path / "old").write_text(simulated(generator, 3000))
        status, text = check("--base", tmp_path / "old", "-", threshold="0",
                             stdin=simulated(generator, 3000, extra).encode())
        assert status in (0, GROWN)
        return status == GROWN and (not extra or "f9 has grown" in text)

    assert sum(fails(0) for _ in range(100)) <= 2
    assert sum(fails(0.05) for _ in range(10)) == 10
