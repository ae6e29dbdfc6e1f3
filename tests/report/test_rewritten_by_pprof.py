"""Checks that a profile reads the same after `go tool pprof -proto` has rewritten or merged it."""

import pytest

from harness.build import output_of
from harness.reporting import Builder, ScriptBuilder, folded, report, top_rows


def rewritten(*paths):
    """pprof drops the fields that it does not know, and shortens the names that look like C++."""
    output = paths[0].with_name("rewritten.pb.gz")
    output_of("go", "tool", "pprof", "-proto", "-symbolize=demangle=default", "-output", output,
              *paths)
    return output


def test_python_modules_keep_their_rows(tmp_path):
    builder = ScriptBuilder()
    for file in ["<frozen io>", "/lib/re.py", "/lib/json/__init__.py", "/lib/xml/__init__.py"]:
        builder.add(["<module>@/app/shop.py:11", f"<module>@{file}:12"], 1)
    path = builder.save(tmp_path / "script.pb.gz")
    assert len(top_rows(report(path))) == 5
    assert folded(rewritten(path)) == folded(path)


def test_a_recorded_script_keeps_its_names(own_profiles):
    def python_rows(*paths):
        return list(top_rows(report("--show", r"^\[python\]$", *paths)).items())

    merged = rewritten(*own_profiles)
    assert python_rows(merged) == python_rows(*own_profiles)
    assert " <module>\n" in output_of("go", "tool", "pprof", "-top", "-cum", merged)


def test_names_from_folded_text_are_not_taken_for_cpp(tmp_path):
    report("-o", tmp_path / "a.pb.gz", "-", stdin=b"<module>;get [a(1).js];Map<K>::put 3\n")
    assert folded(rewritten(tmp_path / "a.pb.gz")) == {"<module>;get [a(1).js];Map<K>::put": 3}


@pytest.mark.parametrize("lines, rows", [((722, 49), 1), ((49, 722), 1), ((722, 730), 2)])
def test_a_line_before_the_start_shows_an_included_file(lines, rows):
    builder = Builder().add([f"print@print.c:{lines[0]}"], 1).add([f"print@arg.c:{lines[1]}"], 1)
    for function in builder.message.function:
        function.start_line = 700
    assert len(top_rows(report("-", stdin=builder.bytes()))) == rows


def test_equal_counts_of_samples_are_not_dropped(tmp_path):
    paths = [Builder().add(["main"], 90)
             .comment(f"samples: {90 + lost} taken, 90 written, {lost} lost (ring-full)")
             .save(tmp_path / f"{number}.pb.gz") for number, lost in enumerate([0, 0, 0, 40])]
    assert "10.0% lost\nsamples: 400 taken, 360 written" in report(*paths)
    assert report(rewritten(*paths)) == report(*paths)


@pytest.mark.parametrize("grain", ["function", "line", "file"])
def test_the_order_of_equal_rows_does_not_depend_on_the_file(grain):
    def table(places):
        builder = Builder()
        for place in places:
            builder.add([place], 1)
        return report("--by", grain, "-", stdin=builder.bytes())

    places = ["b@a.c:2", "a@c.c:300", "c@b.c:1", "a@c.c:4"]
    assert table(places) == table(reversed(places))
