"""Tests which entries of a profile share a row, in files that have only pprof's own fields."""

import re

import pytest

from harness.profile import KERNEL
from harness.reporting import Builder, folded, report, top_rows, warned


class Functions(Builder):
    """A profile in which each sample is of one entry, with all of its fields chosen."""

    def entry(self, name, count=1, symbol=None, file="", start=0, line=0, path="/bin/app",
              build="1"):
        message, number = self.message, len(self.message.location) + 1
        mapping = message.mapping.add(id=len(message.mapping) + 1, memory_limit=1 << 20,
                                      filename=self.string(path),
                                      build_id=self.string((path + build).encode().hex()))
        message.function.add(id=number, name=self.string(name), filename=self.string(file),
                             system_name=self.string(symbol or name), start_line=start)
        location = message.location.add(id=number, mapping_id=mapping.id, address=16 * number)
        location.line.add(function_id=number, line=line or start)
        message.sample.add(location_id=[number], value=[count, count * 10**7])
        return self

    def rows(self):
        return folded("-", stdin=self.bytes())


def changes(old, new):
    """Returns, for each row, its change in percent of the base."""
    return {name: row.self_share for name, row in top_rows(report("--base", old, new)).items()}


@pytest.mark.parametrize("path", ["/bin/app", KERNEL])
def test_clones_are_one_row(path):
    profile = Functions()
    suffixes = ["", ".constprop.0", ".isra.0", ".part.0", ".cold", ".cold.1", ".lto_priv.0",
                ".llvm.8734", ".constprop.2.isra.0.cold", ".__uniq.123", ".specialized.1",
                ".avx2", ".default", ".arch_x86_64_v3", ".sse4_2", ".avx2.0", ".sse4.2.1",
                ".arch_skylake-avx512.4", ".popcnt.cold", "._Msve2", ".cpu_power9"]
    for suffix in suffixes:
        profile.entry(f"process{suffix}", path=path)
    assert profile.entry("process._omp_fn.0", path=path).rows() == {
        "process": len(suffixes), "process._omp_fn.0": 1}


def test_dots_of_other_languages_are_no_clones():
    names = {"runtime.main", "main.cold", "main.init.0", "main", "main.avx2", "main.sse4.func1"}
    go = Functions()
    for name in names:
        go.entry(name)
    assert go.entry("Cache.cold", path="[anon]").rows().keys() == names | {"Cache.cold"}


def test_a_name_that_only_starts_like_a_processor_feature_is_no_clone():
    assert Functions().entry("main.sseHandler").rows() == {"main.sseHandler": 1}


def test_link_time_optimisation_numbers_static_functions():
    assert Functions().entry("helper.lto_priv.0").entry("helper.lto_priv.1", 2).entry(
        "helper.lto_priv.1.cold", 4).rows() == {"helper [lto_priv.0]": 1, "helper [lto_priv.1]": 6}


def test_parameters_are_shown_only_for_overloads():
    profile = (Functions().entry("A::get", 1, "_ZN1A3getEv").entry("A::get", 2, "_ZNK1A3getEv")
               .entry("A::get", 4, "_ZNK1A3getEv.cold")
               .entry("A::A", 1, "_ZN1AC1Ei").entry("A::A", 2, "_ZN1AC2Ei")
               .entry("abs", 1).entry("abs", 2, "_Z3absd")
               .entry("a::f", 1, "_ZN1a1f17h0123456789abcdefE")
               .entry("a::f", 2, "_ZN1a1f17hfedcba9876543210E"))
    assert profile.rows() == {"A::get()": 1, "A::get() const": 6, "A::A": 3, "abs": 1,
                              "abs(double)": 2, "a::f": 3}


def test_names_that_were_left_mangled():
    assert Functions().entry("_Z4sizeITnDaLi3EEvv").entry(
        "size<3>", 2, "_Z4sizeITnDaLi3EEvv").entry("_Zebra").rows() == {"size<3>": 3, "_Zebra": 1}


def test_a_function_with_lines_in_another_file_is_one_row():
    assert (Functions().entry("yyparse", 1, file="/s/parse.c", start=900, line=950)
            .entry("yyparse", 2, file="/s/parse.y", start=900, line=40)
            .entry("min", 1, file="/s/a/../lib.h", start=3)
            .entry("min", 2, file="/s/b/./../lib.h", start=3).rows()) == {"yyparse": 3, "min": 3}


def test_programs_and_their_versions():
    assert (Functions().entry("inflate", 1, path="/a/libz.so.1.2")
            .entry("inflate", 2, path="/b/libz.so.1.3")
            .entry("mmap", path="/lib/libc.so.6").entry("mmap", path="/lib/ld-linux.so.2")
            .entry("read", 1).entry("read", 2, path=KERNEL)
            .entry("[unknown]", 1).entry("[unknown]", 2, path="/bin/other").rows()) == {
                "inflate": 3, "mmap": 2, "read [app]": 1, "read [kernel]": 2, "[unknown]": 3}


def programs_of_one_name(root, counts, **when):
    """`counts` has the samples of the a.out in each folder."""
    profile = Functions(**when)
    for folder, count in counts.items():
        profile.entry("process", count, file=f"{root}/{folder}/main.c", start=1,
                      path=f"{root}/{folder}/a.out")
    return profile


def test_programs_of_one_name_show_as_much_of_their_paths_as_differs():
    assert programs_of_one_name("/s", {"a": 1, "b/bin": 2, "c/bin": 4}).rows() == {
        "process [a/a.out]": 1, "process [b/bin/a.out]": 2, "process [c/bin/a.out]": 4}


def test_programs_of_one_name_pair_with_their_other_builds(tmp_path):
    old = programs_of_one_name("/old", {"a": 40, "b": 60}, start=1000).save(tmp_path / "old.pb.gz")
    new = programs_of_one_name("/new", {"a": 50, "b": 40}, start=2000).save(tmp_path / "new.pb.gz")
    assert changes(old, new) == {"process [a/a.out]": 10, "process [b/a.out]": -20}


@pytest.mark.parametrize("start, expected", [
    (1060, {"process [a/a.out]": 1, "process [b/a.out]": 2}), (2000, {"process": 3}),
], ids=["intervals of one recording", "two recordings"])
def test_programs_of_one_name_in_a_merge(tmp_path, start, expected):
    first = programs_of_one_name("/s", {"a": 1}, start=1000).save(tmp_path / "a.pb.gz")
    second = programs_of_one_name("/s", {"b": 2}, start=start).save(tmp_path / "b.pb.gz")
    assert folded(first, second) == expected


def closures(counts, build, profile=None):
    """`counts` has the samples of the closure at each line."""
    profile = profile or Functions()
    for line, count in counts.items():
        profile.entry("closure", count, file=f"/{build}/a.rs", start=line, build=build)
    return profile


@pytest.mark.parametrize("old, new, expected", [
    ({10: 1, 20: 2, 30: 4}, {21: 8, 31: 16, 41: 32}, {10: 9, 20: 18, 30: 36}),
    ({3: 1, 6: 2}, {6: 4, 9: 8}, {3: 1, 6: 6, 9: 8}),
    ({3: 1, 6: 2, 9: 4}, {6: 8, 11: 16}, {3: 1, 6: 10, 9: 20}),
    ({10: 1, 20: 2, 30: 4}, {29: 8}, {10: 1, 20: 2, 29: 8, 30: 4}),
], ids=["all shifted", "others sampled", "shifted after an equal line", "no sure partner"])
def test_closures_of_two_builds(old, new, expected):
    assert closures(new, "2", closures(old, "1")).rows() == {
        f"closure [a.rs:{line}]": count for line, count in expected.items()}


def test_a_difference_compares_closures_at_equal_lines(tmp_path):
    old = closures({3: 20, 6: 80}, "1").save(tmp_path / "old.pb.gz")
    new = closures({6: 90, 9: 30}, "2").save(tmp_path / "new.pb.gz")
    assert changes(old, new) == {"closure [a.rs:3]": -20, "closure [a.rs:6]": 10,
                                 "closure [a.rs:9]": 30}


def test_a_clone_in_one_build_is_no_change(tmp_path):
    old = Functions().entry("process.constprop.0", 100, file="/old/v1.c", start=5, path="/old/a")
    new = Functions().entry("process", 110, file="/new/v2.c", start=9, path="/new/b")
    assert changes(old.save(tmp_path / "old.pb.gz"),
                   new.save(tmp_path / "new.pb.gz")) == {"process": 10}


@pytest.mark.parametrize("name", ["[unknown]", "[truncated: no-rule]", "[no stack]"])
def test_a_name_in_brackets_is_no_class_of_characters(name):
    assert not warned("--format=folded", "--focus", name, "-", stdin=b"main;work 90")[0]
    assert folded("--ignore", name, "-", stdin=b"main;work 90") == {"main;work": 90}
    assert folded("--focus=[v-x]", "-", stdin=b"main;work 90\nmain 1") == {"main;work": 90}


@pytest.mark.parametrize("first, second", [
    ({"path": "/bin/chain"}, {"path": "/bin/other"}),
    ({"file": "/s/a/u.c", "start": 3}, {"file": "/s/b/u.c", "start": 3}),
    ({"file": "/s/u.rs", "start": 3}, {"file": "/s/u.rs", "start": 30}),
    ({"symbol": "_Z4spini"}, {"symbol": "_Z4spinPKc"}),
    ({"symbol": "_Z4spinv"}, {"symbol": "_Z4spini"})])
def test_a_pasted_row_is_found_after_the_other_of_its_name_is_filtered_out(first, second):
    profile = Functions().entry("spin", 5, **first).entry("spin", 7, **second).entry("main", 1)
    for sample, comm in zip(profile.message.sample, "aba"):
        sample.label.add(key=profile.string("comm"), str=profile.string(comm))
    row = {count: name for name, count in profile.rows().items()}[5]
    assert row != "spin"
    assert folded("--comm=a", "--focus", row, "-", stdin=profile.bytes()) == {"spin": 5}
    assert folded("--comm=a", "--ignore", row, "-", stdin=profile.bytes()) == {"main": 1}
    other, _ = warned("--format=folded", "--comm=b", "--focus", row, "-", stdin=profile.bytes())
    assert not other


def test_a_pasted_row_is_shown_or_hidden_alone():
    stack = ["main@m.c:1", ("helper@a.c:1", "helper@b.c:2"), "[unknown]"]
    content = Builder().add(stack, 1).bytes()
    assert folded("-", stdin=content) == {"main;helper [a.c];helper [b.c];[unknown]": 1}
    assert top_rows(report("--by=file", "--show=helper [b.c]", "-", stdin=content)).keys() == {
        "b.c"}
    assert top_rows(report("--by=file", "--hide=helper [b.c]", "--hide=[unknown]", "-",
                           stdin=content)).keys() == {"m.c", "a.c"}


def test_a_group_after_a_functions_name_is_still_a_regular_expression():
    profile = Functions().entry("parse", 1, "_Z5parsei").entry("parse_xml", 2)
    assert folded("--focus=parse(_json|_xml)", "-", stdin=profile.bytes()) == {"parse_xml": 2}


def test_the_page_has_the_same_names():
    profile = Functions().entry("process", path="/bin/client").entry("process", path="/bin/server")
    page = report("--format=html", "-", stdin=profile.bytes())
    assert re.search(r'"names":\[(.*)\]', page)[1] == '"process [client]","process [server]"'


def test_many_functions_of_one_name():
    profile = Functions()
    for number in range(10000):
        profile.entry("f", file=f"/{number % 100}/f.c", start=1 + number, path=f"/{number % 2}")
    assert len(profile.rows()) == 10000
