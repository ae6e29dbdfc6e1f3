"""The rows of `--by module` and `--by LABEL`, the table as JSON, and `-q`."""

import json
import os
import pty
import re
import subprocess

import pytest

from harness.build import output_of
from harness.paths import ROOT, UNSPOOL
from harness.profile import KERNEL
from harness.reporting import Builder, ScriptBuilder, refusal, report, store_name, top_rows, warned

NOON = 1_773_489_600  # 2026-03-14 12:00 UTC


def counts(*arguments, **options):
    rows = top_rows(report("--sample-type=samples", *arguments, **options))
    return {name: (int(row.self), int(row.total)) for name, row in rows.items()}


def refuse_constant(name):
    raise ValueError(f"JSON has no {name}")


def as_json(*arguments, **options):
    return json.loads(report("--format=json", *arguments, **options),
                      parse_constant=refuse_constant)


def test_by_module(shop, script):
    assert counts(shop, "--by=module") == {"app": (85, 100), KERNEL: (15, 15)}
    assert counts(script, "--by=MODULE") == {
        "[python]": (57, 92), KERNEL: (20, 20), "fast.so": (15, 27), "python3.11": (8, 8),
        "libc.so.6": (0, 100)}


def test_modules_of_one_name_show_their_paths():
    profile = ScriptBuilder().add(["a@/old/libz.so", "b@/new/libz.so", "c@/lib/libm.so"], 3)
    assert counts("--by=module", "-", stdin=profile.bytes()).keys() == {
        "/old/libz.so", "/new/libz.so", "libm.so"}


def test_a_marker_is_not_an_unknown_module():
    assert counts("--by=module", "-", stdin=b"[truncated: no-rule];f 2\ng;[unknown] 3\n") == {
        "[unknown]": (5, 5), "[truncated: no-rule]": (0, 2)}


def test_by_label(shop):
    assert counts(shop, "--by=unit") == {"web.service": (75, 75), "[no unit]": (25, 25)}
    assert counts(shop, "--by=tid") == {"11": (60, 60), "20": (25, 25), "12": (15, 15)}
    assert counts(shop, "--by=comm", "--focus=^parse$") == {"web": (40, 40), "db": (20, 20)}
    assert re.search(r"total%  unit\n", report(shop, "--by=unit"))


def test_a_label_that_is_named_like_another_kind_of_row():
    profile = Builder().add(["f"], 4, file="a.txt").bytes()
    assert counts("--by=label:file", "-", stdin=profile) == {"a.txt": (4, 4)}


def test_by_state_leaves_out_idle_threads(waiting):
    def seconds(*flags):
        return {row["name"]: row["self"]["value"] / 1e9 for row in as_json(waiting, *flags)["rows"]}

    assert seconds("--by=state") == {"sleeping": 4, "io": 3, "running": 2, "runnable": 1}
    assert seconds("--by=state", "--idle")["sleeping"] == 94
    assert seconds("--by=idle") == {"yes": 90, "[no idle]": 10}
    assert as_json(waiting)["idle"] == 90e9


def test_by_label_agrees_with_pprof(own_profiles):
    tags = output_of("go", "tool", "pprof", "-tags", "-sample_index=samples", "-tagshow=^pid$",
                     *own_profiles).partition("pid: ")[2].partition("\n\n")[0]
    theirs = {pid: round(float(count))
              for count, pid in re.findall(r"([\d.]+) +\(.*%\): (\d+)", tags)}
    assert len(theirs) == 2
    assert {pid: own for pid, (own, _) in counts("--by=pid", *own_profiles).items()} == theirs


def test_an_unknown_label_lists_the_known_ones(shop, tmp_path):
    message = refusal(shop, "--by=untit", "--comm=db")
    assert 'no label "untit"' in message
    assert set(message.strip().partition("labels: ")[2].split(", ")) == {
        "pid", "tid", "comm", "thread", "cgroup", "unit"}
    assert "no labels at all" in refusal("--by=unit", "-", stdin=b"a 1")
    many = Builder().add(["f"], 1, **{f"key{number}\x1b": 1 for number in range(500)})
    assert refusal("--by=unit", "-", stdin=many.bytes()).endswith("key29\\x1b and more\n")
    plain = Builder().add(["main"], 75).save(tmp_path / "plain.pb.gz")
    assert counts("--by=unit", "--base", shop, plain) == {
        "web.service": (-75, -75), "[no unit]": (50, 50)}


def test_memory_by_label_follows_the_distinct_stacks(tmp_path):
    builder = Builder()
    for sample in range(2000):
        builder.add([*map(str, range(30)), f"leaf{sample % 20}"], 1, pid=sample // 20, unit="ci")
    for number in range(50):
        for sample in builder.message.sample:
            sample.label[0].num += 100
        builder.save(tmp_path / store_name(NOON + 60 * number))
    assert counts(tmp_path, "--by=unit", under=["prlimit", f"--data={8 << 20}"]) == {
        "ci": (100000, 100000)}


@pytest.mark.parametrize("grain", ["function", "line", "file", "module", "comm"])
def test_json_has_the_rows_of_the_table(own_profiles, grain):
    flags = ["--sample-type=samples", "--by", grain, "--base", *own_profiles]
    assert [(row["name"], row["self"]["value"], row["total"]["value"])
            for row in as_json(*flags)["rows"]] == [
        (name, int(row.self), int(row.total)) for name, row in top_rows(report(*flags)).items()]


def test_json_of_a_plain_profile(shop, tmp_path):
    report(shop, "--by=line", "-n1", "--comm=web", "-o", tmp_path / "out.JSON")
    assert json.loads((tmp_path / "out.JSON").read_text()) == {
        "schema": 1, "sample_type": "cpu", "unit": "nanoseconds", "scaling": "none", "by": "line",
        "whole": 10**9, "idle": 0,
        "current": {"value": 75 * 10**7, "samples": 75, "truncated_percent": 0,
                    "start": "2023-11-14T22:13:20.000Z", "end": "2023-11-14T22:14:20.000Z",
                    "seconds": 60, "files_left_out": 0, "losses": None},
        "base": None, "change": None, "notices": [], "check": None, "row_count": 10,
        "rows": [{"name": "next_token lex.h:3", "function": "next_token", "file": "lex.h",
                  "line": 3, "self": {"value": 3 * 10**8, "percent": 30, "samples": 30},
                  "total": {"value": 3 * 10**8, "percent": 30, "samples": 30}}]}


def test_json_has_the_losses_and_notices_of_both_sides(tmp_path):
    old = Builder().add(["f"], 60).comment("samples: 100 taken, 60 written, 40 lost (ring-full)")
    result = as_json("--base", old.save(tmp_path / "old.pb.gz"), "-",
                     stdin=Builder().add(["f"], 200).bytes())
    assert result["base"]["losses"] == {
        "taken": 100, "written": 60, "lost": 40, "percent": 40, "ring_full": 40, "skipped": 0,
        "not_written": 0, "throttles": 0, "tasks_missed": 0}
    assert result["notices"] == [
        "40.0% of the samples of the base were lost (40 of 100) because the ring was full"]
    assert result["rows"][0]["self"] == {
        "value": 14 * 10**8, "percent": pytest.approx(700 / 3), "samples": 200, "base_samples": 60,
        "current": 2 * 10**9, "base": 6 * 10**8, "within_noise": False}


def test_json_is_valid_for_any_name_and_any_number():
    name = 'a"\\\x1b[2J\u202e\u2028</script>\U0001f600'
    profile = Builder().add([name], [1, 2**63 - 1], comm=name).add(["BYTES"], [1, -2**63]).bytes()
    text = report("--format=json", "-", stdin=profile.replace(b"BYTES", b"\xff\xc0\0\xed\xa0"))
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e\u2028]", text)
    assert {row["name"]: row["self"]["value"] for row in json.loads(text)["rows"]} == {
        name: 2**63 - 1, r"\xff\xc0\x00\xed\xa0": -2**63}
    assert name in [row["name"] for row in as_json("--by=comm", "-", stdin=profile)["rows"]]
    assert as_json("-", stdin=b"a 2.5")["rows"][0]["self"] == {
        "value": 2.5, "percent": 100, "samples": None}


def test_json_of_nothing(shop):
    text, _ = warned("--format=json", "-")
    assert json.loads(text)["rows"] == []
    text, _ = warned("--format=json", shop, "--base", "-")
    assert json.loads(text)["change"] == {"value": 10**9, "percent": None, "within_noise": None}


def test_the_docs_describe_every_member_of_the_json(waiting, tmp_path):
    def members(value):
        if isinstance(value, dict):
            return set(value) | members(list(value.values()))
        return set().union(*map(members, value)) if isinstance(value, list) else set()

    old = Builder().add(["f"], 100).comment("samples: 100 taken, 100 written")
    grown = subprocess.run(
        [UNSPOOL, "report", "--format=json", "--by=line", "--fail-above=1", "--base",
         old.save(tmp_path / "old.pb.gz"), "-"], input=old.add(["f"], 900).bytes(),
        capture_output=True)
    found = members([json.loads(grown.stdout), as_json(waiting, "--by=module")])
    schema = (ROOT / "docs/compare.md").read_text().partition("\n## JSON")[2]
    assert len(found) > 40 and {name for name in found if f"`{name}`" not in schema} == set()


def stderr_on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    subprocess.run([UNSPOOL, "report", *arguments], stdout=subprocess.DEVNULL, stderr=theirs)
    os.write(theirs, b"end\n")
    text = b""
    while not text.endswith(b"end\r\n"):
        text += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return text.removesuffix(b"end\r\n").decode()


def test_quiet_leaves_only_warnings_and_errors(shop):
    flags = [shop, "--format=folded", "--since=2023-01-01"]
    assert "the profiles in that range cover" in stderr_on_a_terminal(*flags)
    assert stderr_on_a_terminal("-q", *flags) == ""
    assert "warning: no sample is selected" in stderr_on_a_terminal("-q", shop, "--comm=none")
    assert "cannot open" in refusal("--quiet", "/nonexistent")
    assert report("-q", shop) == report(shop)
