"""A difference compares like with like, and says what it cannot compare."""

import os
import shutil
import subprocess

import pytest

from harness.build import output_of
from harness.recording import Lab
from harness.reporting import Builder, folded, folded_counts, report, store_name, top_rows, warned

NOON = 1_773_489_600  # 2026-03-14 12:00 UTC


def changes(text):
    """Returns the change of each row whose own samples have changed."""
    return {name: int(row.self) for name, row in top_rows(text).items() if row.self != "0"}


@pytest.fixture
def compare(tmp_path):
    def table(old, new, *flags):
        return report("--sample-type=samples", "--base", old.save(tmp_path / "old.pb.gz"),
                      new.save(tmp_path / "new.pb.gz"), *flags)
    return table


def built(builder, build_id, path="/bin/app", **start_lines):
    mapping = builder.message.mapping[0]
    mapping.filename, mapping.build_id = builder.string(path), builder.string(build_id)
    for function in builder.message.function:
        function.start_line = start_lines.get(builder.message.string_table[function.name], 0)
    return builder


def test_a_filtered_change_is_a_share_of_the_filtered_base(compare):
    old, new = (Builder().add(["a"], count).add(["b"], 900) for count in (100, 200))
    text = compare(old, new, "--focus=^a$")
    assert "Base: 100; change: +100.00% of the base\n" in text
    assert "Selected: 10.00% of the base's 1000; the rows' shares are of that whole\n" in text
    assert top_rows(text)["a"].self_share == 10
    assert top_rows(compare(old, new, "--focus=^a$", "--relative"))["a"].self_share == 100
    assert "Base: 0; change: all of it is new" in compare(old, new.add(["c"], 5), "--focus=^c$")


@pytest.mark.parametrize("name", [store_name, "{}.pb.gz".format], ids=["store", "other"])
def test_the_profile_that_spans_the_boundary_is_on_neither_side(tmp_path, name):
    for number, function in enumerate(["before", "mixed", "after"]):
        start = NOON + 60 * number
        Builder(start=start).add([function], 100).save(tmp_path / name(start))

    def split_at(time):
        return report(tmp_path, "--sample-type=samples", f"--since=2026-03-14 {time}",
                      f"--base-until=2026-03-14 {time}")

    text = split_at("12:01:30")
    assert text.startswith("samples: 100;") and "\nBase: 100;" in text
    assert "from 2026-03-14 12:01:00 UTC to 2026-03-14 12:02:00 UTC lies in both ranges" in text
    assert "Base recorded: 2026-03-14 12:00:00 UTC to 2026-03-14 12:01:00 UTC\n" in text
    assert changes(split_at("12:01")) == {"before": -100, "mixed": 100, "after": 100}
    assert "both sides count 1 of the profiles" in report(tmp_path, "--base-until=2026-03-14 12:01")


def two_functions(folder, first, second, hot=100):
    return (Builder().add([f"main@{folder}/main.c:5", f"f@{folder}/f.c:{first}"], hot)
            .add([f"main@{folder}/main.c:5", f"f@{folder}/f.c:{second}"], 900))


def test_lines_follow_a_function_that_has_moved(compare):
    old = built(two_functions("/build/1", 11, 12), "aa", f=10, main=1)
    new = built(two_functions("/home/me/src", 12, 13, hot=150), "bb", f=11, main=1)
    assert changes(compare(old, new, "--by=line")) == {"f /home/me/src/f.c:12": 50}
    assert changes(compare(old, new, "--by=file")) == {"/home/me/src/f.c": 50}


@pytest.mark.parametrize("build_ids, start_line", [(["aa", "bb"], 10), (["", ""], 0)],
                         ids=["edited", "unknown"])
def test_lines_that_do_not_match_are_compared_as_one(compare, build_ids, start_line):
    old = built(two_functions("src", 11, 12), build_ids[0], f=start_line)
    new = built(two_functions("src", 12, 13, hot=150), build_ids[1], f=start_line)
    text = compare(old, new, "--by=line")
    assert changes(text) == {"f src/f.c": 50} and "compared as a whole: f\n" in text
    assert "as a whole" not in compare(old, new)


def test_lines_of_one_build_are_compared_as_they_are(compare):
    old = built(two_functions("src", 11, 12), "aa", f=10)
    new = built(two_functions("src", 13, 12), "aa", f=10)
    assert changes(compare(old, new, "--by=line")) == {"f src/f.c:11": -100, "f src/f.c:13": 100}


def test_a_file_moves_with_its_neighbours(compare):
    old = built(two_functions("/a", 1, 2).add(["g@/a/lib/x.c:1"], 7).add(["i@/a/y/x.c:1"], 3), "aa")
    new = built(two_functions("/b", 1, 2).add(["h@/b/lib/x.c:9"], 8), "bb")
    assert changes(compare(old, new, "--by=file")) == {"/b/lib/x.c": 1, "/a/y/x.c": -3}


def stripped(path, build_id, counts):
    builder = Builder()
    for offset, count in counts.items():
        builder.add([f"{os.path.basename(path)}+{offset:#x}"], count)
    return built(builder, build_id, path)


@pytest.mark.parametrize("old_path", ["/bin/app", "/old/app", "/bin/app-1.0"])
def test_unnamed_functions_of_different_builds_are_summed(compare, old_path):
    text = compare(stripped(old_path, "aa", {0x10: 100, 0x20: 900}),
                   stripped("/bin/app", "bb", {0x20: 100, 0x30: 950}))
    assert changes(text) == {"app+[unnamed]": 50}
    assert "cannot be compared one by one, so those of app are summed" in text


@pytest.mark.parametrize("old_path", ["/bin/app", "/bin/copy"])
def test_unnamed_functions_of_one_build_stay_apart(compare, old_path):
    text = compare(stripped(old_path, "aa", {0x10: 100, 0x20: 900}),
                   stripped("/bin/app", "aa", {0x20: 100, 0x30: 950}))
    assert changes(text) == {"app+0x10": -100, "app+0x20": -800, "app+0x30": 950}


def test_a_pasted_row_selects_that_row_on_both_sides(compare):
    old = Builder().add(["[unknown]"], 10).add(["work"], 90)
    new = Builder().add(["[unknown]"], 30).add(["work"], 95)
    assert changes(compare(old, new, "--focus=[unknown]")) == {"[unknown]": 20}
    assert changes(compare(old, new, "--ignore=[unknown]")) == {"work": 5}
    assert changes(compare(old, new, "--focus=[rk]k$")) == {"work": 5}


def test_a_pattern_finds_a_function_by_the_name_of_its_row(compare):
    old = Builder().add(["process.constprop.0"], 97).add(["other"], 3)
    new = Builder().add(["process"], 95).add(["other"], 5)
    assert changes(compare(old, new, "--focus=^process$")) == {"process": -2}


def test_unnamed_functions_in_folded_text(tmp_path):
    (tmp_path / "old").write_text("main;app+0x10 100\nmain;libz+0x40 5\n")
    text, warnings = warned("--format=folded", "--base", tmp_path / "old", "-",
                            stdin=b"main;app+0x18 101\nmain;libz+0x40 9\n")
    assert folded_counts(text) == {"main;app+[unnamed]": 1, "main;libz+0x40": 4}
    assert "those of app are summed" in warnings


def test_counts_at_different_rates(tmp_path):
    old = Builder(period=10**7).add(["same"], 100).add(["more"], 10).save(tmp_path / "old.pb.gz")
    new = Builder(period=10**6).add(["same"], 1000).add(["more"], 300).save(tmp_path / "new.pb.gz")
    assert folded("--base", old, new) == {"more": 200 * 10**6}
    text, warnings = warned("--base", old, new, "--format=folded", "--sample-type=samples")
    assert text == "more 200\n" and "sampled at different rates" in warnings
    report("--base", old, new, "-o", tmp_path / "difference.pb.gz")
    assert changes(report(tmp_path / "difference.pb.gz", "--sample-type=samples")) == {"more": 200}


def test_folded_input_is_of_an_unknown_rate(tmp_path):
    (tmp_path / "old").write_text("a 1\n")
    flags = ["--base", tmp_path / "old", "-"]
    assert "does not say at what rate it was sampled" in report(*flags, stdin=b"a 10")
    assert "rate" not in report(*flags, "--normalize", stdin=b"a 10")


SOURCE = """
volatile long sink;
__attribute__((noinline)) void work(void)
{
    for (long i = 0; i < 100000000; i++) sink += i;
}
int main(void) { work(); return sink == 1; }
"""


@pytest.fixture(scope="module")
def two_builds(tmp_path_factory):
    """Recordings of two builds of a program, both with lines and stripped.

    The second build is made in another folder, and has more code above the hot function.
    """
    if os.geteuid():
        pytest.skip("loading BPF programs needs root; run `sudo make test`")
    lab, files = Lab(tmp_path_factory.mktemp("builds")), {"lines": [], "stripped": []}
    for name, above in ("old", ""), ("new", "\n" * 7 + "int unused(int x) { return x / 77 % 13; }"):
        folder = lab.folder / name
        folder.mkdir()
        (folder / "work.c").write_text(above + SOURCE)
        output_of("gcc", "-O1", "-g", "-o", "lines", "work.c", cwd=folder)
        subprocess.run(["strip", shutil.copy(folder / "lines", folder / "stripped")], check=True)
        for kind, paths in files.items():
            output = f"{name}-{kind}.pb.gz"
            paths.append(lab.record("-o", output, "--", folder / kind, output=output,
                                    lines=True).path)
    yield files
    lab.close()


@pytest.mark.parametrize("kind, flags", [("lines", ["--by=line"]), ("lines", ["--by=file"]),
                                         ("stripped", [])], ids=str)
def test_a_rebuilt_program_has_not_changed(two_builds, kind, flags):
    """Without alignment, its one hot line or function would show as -100% and +100%."""
    hottest, *_ = top_rows(report(two_builds[kind][0], *flags)).values()
    assert hottest.self_share > 50
    rows = top_rows(report("--normalize", "--base", *two_builds[kind], *flags))
    assert all(abs(row.self_share) < 50 for row in rows.values())
