"""Tests how reports show the frames of a language, and fold those of its interpreter."""

import pytest

from harness.profile import Profile
from harness.reporting import ScriptBuilder, folded, report, top_rows

EVALUATE = f"_PyEval_EvalFrameDefault@{ScriptBuilder.INTERPRETER}"


def own_samples(*arguments, **options):
    rows = top_rows(report("--sample-type=samples", *arguments, **options))
    return {name: int(row.self) for name, row in rows.items() if int(row.self)}


def test_the_interpreters_time_goes_to_the_function_that_it_ran_for(script):
    assert own_samples(script) == {"Cart.total": 40, "ksys_write": 20, "solve": 15, "cost": 12,
                                   "Py_Initialize": 8, "[unknown python]": 5}
    text = report(script)
    rows = top_rows(text)
    assert rows["write"].total_share == 20 and rows["Py_RunMain"].total_share == 8
    assert "_PyEval_EvalFrameDefault" not in rows
    assert "--interpreter-frames shows them" in text and "interpreter: " not in text


@pytest.mark.parametrize("option", ["--interpreter-frames", "--show=."])
def test_the_interpreters_frames_on_request(script, option):
    assert own_samples(option, script) == {
        "long_add": 35, "ksys_write": 20, "PyList_Append": 15, "cost": 12, "Cart.total": 10,
        "Py_Initialize": 8}
    assert "folded" not in report(option, script)


def test_files_and_folded_text_keep_every_frame(script, tmp_path):
    assert folded(script)["__libc_start_main;Py_RunMain;_PyEval_EvalFrameDefault;<module>;"
                          "Cart.total;PyNumber_Add;long_add"] == 30
    report(script, script, "-o", tmp_path / "sum.pb.gz")
    assert Profile(tmp_path / "sum.pb.gz").stacks.through("long_add").samples == 70
    assert own_samples(tmp_path / "sum.pb.gz")["Cart.total"] == 80


def test_patterns_see_the_folded_frames(script):
    assert own_samples("--focus=long_add", script) == {"Cart.total": 30, "[unknown python]": 5}
    assert own_samples("--show=[python]", script) == {
        "Cart.total": 40, "save": 20, "<module>": 15, "cost": 12, "[unknown python]": 5}


def test_lines_and_files(script):
    lines = own_samples("--by=line", script)
    assert (lines["Cart.total /app/shop.py:21"], lines["Cart.total /app/shop.py:22"]) == (10, 30)
    assert own_samples("--by=file", script) == {
        "/app/shop.py": 52, "[kernel.kallsyms]": 20, "[fast.so]": 15, "[python3.11]": 8,
        "[python]": 5}


def test_an_embedded_interpreter_is_known_by_its_functions():
    profile = ScriptBuilder("embedded interpreter: python /bin/game")
    stack = ["main@/bin/game", "_PyEval_EvalFrameDefault@/bin/game", "turn@/ai.py:11"]
    profile.add([*stack, "PyNumber_Add@/bin/game"], 1).add([*stack, "Pyramid_draw@/bin/game"], 2)
    profile.add([*stack, "PyArray_New@/lib/numpy.so"], 4)
    assert own_samples("-", stdin=profile.bytes()) == {
        "turn": 1, "Pyramid_draw": 2, "PyArray_New": 4}


@pytest.mark.parametrize("comment", [
    "interpreter: ", "interpreter: python", "interpreter: python ", "interpreter: python [python]",
    "interpreter: python /elsewhere", f"interpreter: cobol {ScriptBuilder.INTERPRETER}"])
def test_a_comment_that_names_no_interpreter_folds_nothing(comment):
    profile = ScriptBuilder(comment).add(["f@/a.py:11", EVALUATE], 1)
    assert own_samples("-", stdin=profile.bytes()) == {"_PyEval_EvalFrameDefault": 1}


def test_each_function_is_one_row():
    rows = {
        "helper [a.py]": ["helper@/app/a.py:11", "helper@/app/a.py:12"],
        "helper [b.py]": ["helper@/app/b.py:11"],
        "<module> [json/__init__.py]": ["<module>@/lib/json/__init__.py:11"],
        "<module> [re/__init__.py]": ["<module>@/lib/re/__init__.py:11"],
        "<lambda> [a.py:20]": ["<lambda>@/app/a.py:20"],
        "<lambda> [a.py:30]": ["<lambda>@/app/a.py:30"],
        "_start [a.py]": ["_start@/app/a.py:41"], "_start [b.py]": ["_start@/app/b.py:41"],
        "read [Python]": ["read@/app/a.py:51"], "read [python]": ["read@/bin/python"],
        # These would be a compiler's clones and a mangled name, if they were symbols.
        "Encoder": ["Encoder@/app/a.py:61"], "Encoder.default": ["Encoder.default@/app/a.py:71"],
        "Encoder.clone": ["Encoder.clone@/app/a.py:81"], "_Z1fv": ["_Z1fv@/app/a.py:91"],
    }
    profile = ScriptBuilder()
    for places in rows.values():
        for place in places:
            profile.add([place], 1)
    assert own_samples("-", stdin=profile.bytes()) == {row: len(rows[row]) for row in rows}
    for row in rows:
        pattern = row if "[" in row else f"^{row}$"
        assert sum(own_samples("--focus", pattern, "-", stdin=profile.bytes()).values()) == len(
            rows[row]), row


def test_a_difference_between_two_releases(tmp_path):
    """The interpreter, the folder and the function's place in its file have all changed."""
    def release(number, line, count, package):
        python = f"/opt/python3.{number}"
        profile = ScriptBuilder(f"interpreter: python {python}")
        profile.add([f"work@/srv/{number}/app.py:{line}", f"add{number}@{python}"], count)
        profile.add([f"<module>@/lib/{package}/__init__.py:11"], 1)
        profile.add([f"start@{python}.{number}.so", f"work@/srv/{number}/app.py:{line}"], 1)
        return profile.save(tmp_path / f"{number}.pb.gz")

    sides = "--base", release(11, 21, 10, "json"), release(12, 51, 30, "re")
    assert own_samples("--by=line", *sides) == {
        "work /srv/12/app.py:51": 20, "<module> /lib/re/__init__.py:11": 1,
        "<module> /lib/json/__init__.py:11": -1}
