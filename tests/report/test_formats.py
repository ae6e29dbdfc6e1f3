"""Tests selection, differences and the output formats, on profiles whose numbers are known."""

import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
import time
import unicodedata

import pytest

from harness.build import workload
from harness.paths import ROOT, UNSPOOL
from harness.profile import Profile
from harness.reporting import Builder, folded, refusal, report, run_report, store_name, top_rows

SHOP = {"main;serve;parse;next_token": 30, "main;serve;parse": 10, "main;flush;sys_write": 15,
        "main;serve;render;render;render": 20, "main;query;parse": 20,
        "[truncated: no-rule];query": 5}
NOON = 1_773_489_600  # 2026-03-14 12:00 UTC


def test_top_is_the_default(shop):
    text = report(shop)
    assert text.startswith("cpu: 1.00s in 100 samples; 5.0% truncated\n"
                           "Recorded: 2023-11-14 22:13:20 UTC, for 60.00 s\n")
    rows = top_rows(text)
    assert list(rows)[:3] == ["parse", "next_token", "render"]
    assert rows["parse"] == ("300.00ms", 30, "600.00ms", 60)
    assert rows["render"] == ("200.00ms", 20, "200.00ms", 20)
    assert list(top_rows(report(shop, "--sort=total", "-n2"))) == ["main", "parse"]


def test_top_by_line_and_by_file(shop):
    lines, files = (top_rows(report(shop, "--by", grain)) for grain in ("line", "FILE"))
    assert lines["render web.c:40"][1::2] == (0, 20)
    assert files["web.c"][1::2] == (20, 75)
    assert files["[kernel.kallsyms]"][1::2] == (15, 15)


def test_top_says_where_the_profile_came_from(tmp_path):
    paths = [Builder().add(["main"], 1).comment(f"host: {host}").comment("command: ls\n-l")
             .comment("kernel release: 6.1.0").comment("unspool version: 0.2.0")
             .save(tmp_path / f"{host}.pb.gz") for host in ["web1", "web2", "web3"]]
    rest = "; kernel 6.1.0; unspool 0.2.0\nCommand: ls\\x0a-l\n\n"
    assert f"\nHost: web1{rest}" in report(paths[0])
    assert f"\nHost: web1 and 2 more{rest}" in report(*paths, paths[0])


def test_top_fits_a_terminal(tmp_path):
    builder = Builder()
    for number in range(50):
        builder.add([f"head{number}::{'x漢'[number % 2] * 99}::tail"], number + 1)
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
    subprocess.run([UNSPOOL, "report", builder.save(tmp_path / "p")], stdout=follower, check=True,
                   env={})
    text = ""
    while "shows all" not in text:
        text += os.read(leader, 65536).decode(errors="ignore")
    binary = subprocess.run([UNSPOOL, "report", "--format=pprof", tmp_path / "p"], stdout=follower,
                            stderr=subprocess.PIPE)
    os.close(leader)
    os.close(follower)
    widths = [sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line)
              for line in text.splitlines()]
    assert len(widths) < 24 and max(widths) == 70
    assert re.search(r"head49::.*\.\.\..*::tail", text) and "36 more" in text
    assert b"not for a terminal" in binary.stderr
    assert "..." not in report(tmp_path / "p")


def test_folded_counts_samples_and_reads_back(shop):
    assert folded(shop) == SHOP
    assert folded("-", stdin=report(shop, "--format=folded").encode()) == SHOP
    assert folded(shop, "--sample-type=CPU")["main;serve;parse"] == 100_000_000


@pytest.mark.parametrize("flags, samples", [
    ("-p 10", 75), ("--pid 10,20", 100), ("-t 12", 15), ("--comm web --thread log", 15),
    ("--thread log --thread db", 40), ("--thread w*", 60), ("--unit web", 75),
    ("--cgroup /system.slice", 100), ("--cgroup /sys/fs/cgroup/system.slice/web/", 25),
    ("--label tid=11", 60), ("--focus parse --ignore query", 40), ("--focus kallsyms", 15),
    ("--focus lex.h --focus ^flush$", 45), ("--comm db --ignore truncated", 20)])
def test_selection(shop, flags, samples):
    assert sum(folded(shop, *flags.split()).values()) == samples


def test_a_name_that_the_kernel_has_cut_is_selected_by_the_whole(tmp_path):
    builder = Builder()
    builder.add(["cut"], 1, comm="systemd-journal", unit="systemd-journal")
    builder.add(["whole"], 1, comm="systemd")
    path = builder.save(tmp_path / "profile.pb.gz")
    assert folded(path, "--comm=systemd-journald") == {"cut": 1}
    assert run_report(path, "--unit=systemd-journald", "--format=folded").stdout == b""


def test_heading_says_what_was_selected(shop):
    assert "Selected: 25.00% of 1.00s; shares are of that whole\n" in report(shop, "--comm=db")
    assert "20.0% truncated" in report(shop, "--comm=db")
    nothing = run_report(shop, "--comm=we")
    assert nothing.returncode == 0 and b"no sample is selected" in nothing.stderr


def test_the_origin_of_a_profile_does_not_hide_its_other_comments():
    builder = Builder().add(["main"], 1).comment("a note")
    for comment in "host: h", "command: c", "kernel release: 6.1", "unspool version: 0.2.0":
        builder.comment(comment)
    assert "\na note\n" in report("-", stdin=builder.bytes())
    assert '"host: h","command: c"' in report("-", "--format=html", stdin=builder.bytes())


def test_grouping(shop):
    stacks = folded(shop, "--group-by=unit,tid")
    assert stacks["[unit: web.service];[tid: 12];main;flush;sys_write"] == 15
    assert stacks["[no unit];[tid: 20];main;query;parse"] == 20
    assert "5.0% truncated" in report(shop, "--group-by=comm")


def test_difference_in_every_format(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("main;same 10\nmain;less 30\nmain;gone 10\n")
    new.write_text("main;same 10\nmain;less 5\nmain;fresh 85\n")
    assert report("--base", old, new, "--format=folded") == (
        "main;fresh 85\nmain;less -25\nmain;gone -10\n")
    assert folded("--base", old, new, "--normalize") == {
        "main;fresh": 42, "main;less": -27, "main;gone": -10, "main;same": -5}
    text = report("--base", old, new)
    assert "Base: 50; change: +100.00% of the base" in text
    assert list(top_rows(text).items())[:2] == [("fresh", ("+85", 170, "+85", 170)),
                                                ("less", ("-25", -50, "-25", -50))]
    report("--base", old, new, "-o", tmp_path / "d.pb.gz")
    assert report(tmp_path / "d.pb.gz") == text
    assert "Base: 0; change: all of it is new" in report("--base", old, new, "--focus=fresh")
    assert report("--base", old, old).endswith("No change.\n")


@pytest.mark.parametrize("typed, count", [
    ("20.000", "20"), ("3.", "3"), ("2.5", "2.5"), (".125", "0.125"), ("-0.5", "-0.5"),
    ("1.5e+06", "1500000"), ("1.0E7", "10000000"), ("1e-05", "0.00001"),
    ("4000000000000.4", "4000000000000")])
def test_folded_counts_with_decimals(typed, count):
    text = report("-", "--format=folded", stdin=f"a;b 3\na;c {typed}\n".encode())
    assert text == f"a;b 3\na;c {count}\n"


def test_fractions_keep_their_shares(tmp_path):
    fractions, whole = tmp_path / "fractions", tmp_path / "whole"
    fractions.write_text("a 0.1\nb 0.3\na 0.1\nc 1.5\n")
    whole.write_text("a 2\n")
    assert {name: row[:2] for name, row in top_rows(report(fractions)).items()} == {
        "a": ("0.2", 10), "b": ("0.3", 15), "c": ("1.5", 75)}
    report(fractions, "-o", tmp_path / "kept.pb.gz")
    assert report(tmp_path / "kept.pb.gz") == report(fractions)
    for inputs in (fractions, whole), (whole, fractions):
        assert top_rows(report(*inputs))["a"][:2] == ("2.2", 55)
    assert top_rows(report(fractions, "--base", whole))["a"][:2] == ("-1.8", -90)
    assert top_rows(report(whole, "--base", fractions))["a"][:2] == ("+1.8", 90)


@pytest.mark.parametrize("text, cause", [
    ("a 1\nb 1,234\n", "line 2 ends in \"1,234\", whose comma"),
    ("a 0.0000004\nb 0.0000012\n", "more than six decimal places")])
def test_counts_that_cannot_be_read_exactly_are_refused(text, cause):
    assert cause in refusal("-", stdin=text.encode())


def test_bidirectional_controls_are_escaped(tmp_path):
    name, escaped = "a\u202eb\u2066c", r"a\xe2\x80\xaeb\xe2\x81\xa6c"
    content = Builder().add([f"{name}@{name}.c:1"], 1, comm=name).bytes()
    for flags in [], ["--by=file"], ["--format=folded"], ["--comm", name], ["--group-by=comm"]:
        text = report("-", *flags, stdin=content)
        assert escaped in text and text.replace("\n", "").isprintable()
    assert escaped in refusal(tmp_path / name)


def test_different_types_merge_on_one_that_all_have(shop):
    assert re.search(r"stdin: .*\(samples/count\).*cpu/nanoseconds.*--sample-type",
                     refusal(shop, "-", stdin=b"a 1"))
    assert "cannot compare with -" in refusal(shop, "--base=-", stdin=b"a 1")
    assert folded(shop, "-", "--sample-type=samples", stdin=b"a 1") == SHOP | {"a": 1}


@pytest.mark.parametrize("name, start", [
    ("a.HTML", b"<!DOCTYPE html>"), ("a.folded", b"[truncated"), ("a.pb.gz", b"\x1f\x8b"),
    ("a.txt", b"cpu: "), ("a", b"cpu: ")])
def test_the_extension_chooses_the_format(shop, tmp_path, name, start):
    assert report(shop, "-o", tmp_path / name) == ""
    assert (tmp_path / name).read_bytes().startswith(start)
    report(shop, "-o", tmp_path / name, "--format=top")
    assert (tmp_path / name).read_text().startswith("cpu: ")


def hours(folder, name):
    """Saves the first minute of each of four hours, with a function that is named for the hour."""
    for hour in range(4):
        start = NOON + 3600 * hour
        Builder(start=start).add([f"h{12 + hour}"], 1 + hour).save(folder / name(start))
    return folder


@pytest.mark.parametrize("name", [store_name, "{}.pb.gz".format], ids=["store", "other"])
@pytest.mark.parametrize("flags, zone, expected", [
    ([], "UTC", "h12 h13 h14 h15"),
    (["--since=2026-03-14T13:00:00.0Z", "--until=2026-03-14 15:00"], "UTC", "h13 h14"),
    (["--since=2026-03-14 15:01"], "XXX-2", "h14 h15"),
    (["--until=2026-03-14t08:30:00-05:00"], "XXX-2", "h12 h13"),
    ([f"--since={NOON + 7200}", "--until=2026-03-15"], "UTC", "h14 h15")])
def test_range_of_time(tmp_path, name, flags, zone, expected):
    assert list(folded(hours(tmp_path, name), *flags, env={"TZ": zone})) == expected.split()


def test_times_before_now(tmp_path):
    now = int(time.time())
    for age in 1, 5, 60:
        Builder().add([f"age{age}"], 1).save(tmp_path / store_name(now - 3600 * age))
    assert list(folded(tmp_path, "--since=2h")) == ["age1"]
    assert list(folded(tmp_path, "--since", "-1d", "--until", "120m ago")) == ["age5"]
    assert list(folded(tmp_path, "--until=Yesterday")) == ["age60"]
    assert list(folded(tmp_path, "--since", time.strftime("%H:%M", time.gmtime(now - 7200)),
                       "--until=now")) == ["age1"]


def test_times_as_people_type_them(tmp_path):
    now = int(time.time())
    names = {age: store_name(now - 60 * age) for age in (2, 45, 75, 5000, 15000)}
    for age, name in names.items():
        Builder().add([f"{age}"], 1).save(tmp_path / name)

    def ages(*flags):
        return sorted(map(int, folded(tmp_path, *flags)))

    def clock(minutes):
        return time.strftime("%H:%M", time.gmtime(now + 60 * minutes))

    assert ages("--since=1h30m", "--until=1 hour ago") == [75]
    assert ages("--since=2w", "--until=7 days") == [15000]
    assert ages("--since", names[75], "--until", names[2].partition("-")[0]) == [45, 75]
    assert ages("--since", clock(-20), "--until", clock(20)) == [2]
    assert "for months" in refusal(tmp_path, "--since=1M")


def test_a_store_against_its_own_past(tmp_path):
    hours(tmp_path, store_name)
    report(tmp_path, "-o", tmp_path / "earlier-report.pb.gz")
    assert folded(tmp_path, "--since=2026-03-14 15:00", "--base-until=2026-03-14 13:00") == {
        "h15": 4, "h12": -1}
    nothing = run_report(tmp_path, "--until=2020-01-01")
    assert (nothing.returncode, nothing.stdout) == (0, b"No samples.\n")
    assert b"no profile from that time" in nothing.stderr


@pytest.mark.parametrize("flags, cause", [
    (["--format=svg"], "top, folded, html, firefox"), (["-o", "a.svg"], ".html"),
    (["--focus=a(b"], "--focus: \"a(b\" is not a regular expression"), (["-p", "x"], "--pid"),
    (["--since=12"], "a time such as"), (["--since=2026-02-30"], "a time such as"),
    (["--since=03/04/2026"], "a time such as"), (["--since=1h", "--until=2h"], "swap"),
    (["--normalize"], "--base"), (["--label=x"], "KEY=VALUE"), (["-", "--base=-"], "once"),
    (["--sample-type=heap"], "choose from samples/count, cpu/nanoseconds"),
    (["missing"], "cannot open missing"), (["-o", "/dev/full"], "No space left"),
    (["-o", "no/folder"], "cannot write no/folder"), (["--bass"], "unknown option --bass")])
def test_bad_options(shop, tmp_path, flags, cause):
    assert cause in refusal(shop, *flags, cwd=tmp_path)


def test_needs_no_root(shop, publish):
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    assert folded(publish(shop), program=publish(UNSPOOL), **nobody) == SHOP


def test_gperftools_profile(tmp_path):
    """The real library writes the profile, and `report` names its addresses."""
    path = tmp_path / "cpu.prof"
    run = subprocess.run([workload("recursion", "-g"), "0.3", "5"], capture_output=True, check=True,
                         env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": path})
    taken = int(re.search(rb"PROFILE: interrupts\S* = (\d+)", run.stderr)[1])
    stacks = folded(path)
    assert sum(stacks.values()) == taken > 0
    assert f"main;{'descend;' * 5}spin" in max(stacks, key=stacks.get)
    report(path, "-o", tmp_path / "cpu.pb.gz")
    assert Profile(tmp_path / "cpu.pb.gz").period == 10_000_000
    assert "cut off" in refusal("-", stdin=path.read_bytes()[:70])


def test_gperftools_profile_is_not_named_from_another_build(tmp_path):
    path, program = tmp_path / "cpu.prof", tmp_path / "app"
    shutil.copy(workload("recursion"), program)
    subprocess.run([program, "0.2", "5"], capture_output=True, check=True,
                   env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": path})

    def assert_nameless(cause):
        result = run_report(path, "--format=folded")
        assert cause in result.stderr.decode()
        assert b"app+0x" in result.stdout and not re.search(rb"(^|;)(main|spin)\b", result.stdout)

    piped = run_report("-", "--group-by=uncertain", stdin=path.read_bytes()).stdout.decode()
    assert "descend" in piped and "[uncertain: binary]" in piped and "may not be the file" in piped

    program.write_bytes(workload("chain", "-O0").read_bytes())
    assert_nameless("is newer than the profile")
    os.utime(program, (0, 0))
    assert_nameless("has other code")

    # This is the right code in another file. Only on some file systems does the inode show that
    # the file was replaced.
    os.rename(shutil.copy2(workload("recursion"), tmp_path / "next"), program)
    assert re.search(b"has been replaced|may not be the file", run_report(path).stderr)


def test_record_writes_a_page_in_one_step(lab):
    recording = lab.record("-o", "my flame.html", "--", workload("recursion"), 0.05, 3)
    assert '"descend"' in (lab.folder / "my flame.html").read_text()
    assert recording.stderr.endswith("Next: open 'my flame.html' in a browser\n")


def test_the_next_step_of_record_works(lab):
    recording = lab.record("-o", "it's.pb.gz", "--", workload("recursion"), 0.05, 3)
    subprocess.run(recording.stderr.rpartition("Next: ")[2], shell=True, executable="/bin/bash",
                   cwd=lab.folder, env={"PATH": UNSPOOL.parent}, check=True)
    assert '"descend"' in (lab.folder / "flame.html").read_text()


def test_stacks_whose_marker_is_hidden_do_not_count_as_whole(shop, tmp_path):
    assert "; 5.0% truncated" in report("--hide=main", shop)
    assert "; 0.0% truncated" in report("--show=parse", shop)
    report("--show=query", shop, "-o", tmp_path / "shown.pb.gz")
    for text in report("--show=query", shop), report("--base", tmp_path / "shown.pb.gz", shop):
        assert "; ? truncated" in text and "their markers are hidden" in text


def test_demo(lab):
    status, output, summary = lab.spawn(ROOT / "scripts/demo", lab.folder).finish()
    assert status == 0 and "% complete" in summary
    rows = top_rows(output)
    hottest = dict(map(reversed, re.findall(r"^ +(\d+\.\d)%  (.*)", summary, re.M)))
    assert next(iter(rows)) == next(iter(hottest)) == "edit_distance" and "Order.total" in rows
    assert float(hottest["edit_distance"]) == pytest.approx(rows["edit_distance"].self_share,
                                                            abs=0.06)
    assert "_PyEval_EvalFrameDefault" not in rows and "python3.11, which" not in summary
    assert output.endswith(f"{lab.folder}/flame.html\n") and (lab.folder / "flame.html").exists()
