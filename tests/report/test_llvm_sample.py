"""`--format llvm-sample` on made-up profiles. tests/live/test_pgo.py gives real ones to clang."""

import pytest

from harness.reporting import Builder, refusal, report


class Compiled(Builder):
    """A function starts at line 10 if it has a file."""

    def function(self, name, file):
        number = super().function(name, file)
        self.message.function[number - 1].start_line = 10 * bool(file)
        return number

    def mark(self, place, discriminator):
        line = self.message.location[self.location(place) - 1].line[0]
        line.MergeFromString(bytes([15 << 3, discriminator]))
        return self


def text_of(builder, *flags):
    builder.add(["marked@m.c:11"], 1).mark("marked@m.c:11", 4)
    text = report("--format=llvm-sample", *flags, "-", stdin=builder.bytes())
    assert "marked:10000:10000\n 1.2: 10000\n" in text
    return text.replace("marked:10000:10000\n 1.2: 10000\n", "")


def test_lines_inlined_calls_and_targets():
    profile = Compiled()
    profile.add([("main@a.c:13", "step@a.h:12"), "add@b.c:11"], 3)
    profile.add([("main@a.c:13", "step@a.h:12"), "add@b.c:15"], 9)
    profile.add([("main@a.c:13", "step@a.h:12"), "mul@b.c:10"], 1)
    profile.add(["main@a.c:17", "add@b.c:15"], 6).add(["main@a.c:14"], 2).add(["main@a.c:9"], 1)
    # add is entered 3 times in its own measure, and has 12 of its 18 samples under step.
    assert text_of(profile) == """\
add:180000:30000
 1: 30000
 5: 150000
main:30000:20000
 4: 20000
 7: 10000 add:10000
 65535: 10000
 3: step:1
  2: 30000 add:20000 mul:10000
mul:10000:10000
 0: 10000
"""


def test_a_clone_counts_for_its_function():
    profile = Compiled()
    for name in "f", "f.llvm.123", "f.cold", "g.__uniq.7", "g.__uniq.7.llvm.8":
        profile.add([f"{name}@a.c:11"], 1)
    assert text_of(profile) == "f:30000:30000\n 1: 30000\ng.__uniq.7:20000:20000\n 1: 20000\n"


@pytest.mark.parametrize("callee", [
    "sys_interrupt@k.c:11", "a b@a.c:11", "a\nb:1:1@a.c:11", "1st@a.c:11", "#a@a.c:11",
    "[truncated: no-frame-pointer]", "libz.so+0x10"])
def test_what_is_no_symbol_stays_out(callee):
    assert text_of(Compiled().add(["main@a.c:11", callee], 5)) == "main:1:1\n 1: 1\n"


def test_waiting_time_is_not_counted():
    profile = Compiled(["samples/count", "cpu/nanoseconds", "off_cpu/nanoseconds",
                        "wall/nanoseconds"])
    profile.add(["nap@a.c:11"], [1, 0, 10**9, 10**9]).add(["work@a.c:11"], [1, 5000, 0, 5000])
    profile.mark("work@a.c:11", 2)
    assert report("--format=llvm-sample", "-", stdin=profile.bytes()) == "work:5:5\n 1.1: 5\n"


def test_counts_of_a_long_profile_fit_in_32_bits():
    profile = Compiled().add(["f@a.c:11"], 3 * 10**8).add(["f@a.c:12"], 10**8).mark("f@a.c:12", 2)
    assert report("--format=llvm-sample", "-", stdin=profile.bytes()) == (
        "f:2000000000:1500000000\n 1: 1500000000\n 2.1: 500000000\n")


def test_refusals(tmp_path):
    plain = Compiled().add(["main"], 1).save(tmp_path / "plain.pb.gz")
    assert "build the program with -g" in refusal(plain, "-o", tmp_path / "out.afdo")
    lines = Compiled().add(["main@a.c:11"], 1).save(tmp_path / "lines.pb.gz")
    assert "without --base" in refusal(lines, "--base", lines, "-o", tmp_path / "out.afdo")
    assert not (tmp_path / "out.afdo").exists()
