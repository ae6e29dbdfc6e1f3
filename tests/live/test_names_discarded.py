"""A function, its inlined frames and its line go together, whatever the linker left out or folded.

Each function of the sources is on lines of its own, so its lines are known without any DWARF.
"""

import pytest

from harness.build import output_of
from harness.naming import functions, symbolize

LINKERS = ["bfd", "gold", "lld", "mold"]


class Source:
    def __init__(self, path):
        self.path, self.lines, self.spans = path, ["extern volatile int sink;"], {}

    def add(self, name, body, qualifiers="__attribute__((noinline))"):
        first = len(self.lines) + 1
        self.lines += [f"{qualifiers} void {name}(void)", "{", *body, "}"]
        self.spans[name] = range(first, len(self.lines) + 1)

    def add_pair(self, name, statements, qualifiers="__attribute__((noinline))"):
        """A function, and one that is inlined into it."""
        self.add(f"{name}_inner", [f"sink += {n + 2};" for n in range(statements)],
                 "static inline __attribute__((always_inline))")
        self.add(name, ["sink = 1;", f"{name}_inner();", "sink = 0;"], qualifiers)


def build(folder, compiler, sources, flags):
    for source in sources:
        source.path.write_text("\n".join(source.lines) + "\n")
    (folder / "sink.c").write_text("volatile int sink;")
    output_of(compiler, "-O2", "-g", "-fPIE", "-pie", *flags, *(source.path for source in sources),
              "sink.c", "-o", "program", cwd=folder)
    return folder / "program"


def assert_frames_go_together(program, sources, names):
    """Returns the name that each of the symbols `names` got."""
    places = {name: (str(source.path), span) for source in sources
              for name, span in source.spans.items()}
    code = {name: span for name, span in functions(program) if name in names}
    assert code.keys() == set(names)
    frames, warnings = symbolize(program, {address for span in code.values() for address in span})
    assert warnings == ""
    for chain in frames.values():
        assert [frame.name for frame in chain[:-1]] in ([], [f"{chain[-1].name}_inner"]), chain
        for frame in chain:
            path, span = places[frame.name]
            assert frame.source == path and frame.line in span, chain
    assert all(any(len(frames[address]) == 2 for address in span) for span in code.values())
    return {name: frames[span.start][-1].name for name, span in code.items()}


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 5)])
def test_discarded_function_reaches_over_live_code(tmp_path, compiler, version, linker):
    other, own = Source(tmp_path / "other.c"), Source(tmp_path / "own.c")
    other.add_pair("unused", 700)
    own.add_pair("dead", 700)
    own.add_pair("live", 5)
    own.lines.append("int main(void) { live(); return 0; }")
    program = build(tmp_path, compiler, [other, own], [
        f"-gdwarf-{version}", f"-fuse-ld={linker}", "-ffunction-sections", "-Wl,--gc-sections"])
    assert dict(functions(program))["live"].start < 700 * 15
    assert assert_frames_go_together(program, [other, own], ["live"]) == {"live": "live"}


@pytest.mark.parametrize("linker", LINKERS)
def test_discarded_section_of_many_functions(tmp_path, linker):
    """gold leaves each discarded function at its offset in its section, which may be live code."""
    source = Source(tmp_path / "many.c")
    for number in range(100):
        source.add_pair(f"before{number}", 3 + number % 5)
        if number == 50:
            source.add_pair("live", 20, '__attribute__((noinline, section(".text.live")))')
    source.lines.append('__attribute__((section(".text.live"))) int main(void) { live(); }')
    program = build(tmp_path, "clang", [source], [f"-fuse-ld={linker}", "-Wl,--gc-sections"])
    assert "before0" not in dict(functions(program))
    assert assert_frames_go_together(program, [source], ["live"]) == {"live": "live"}


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_identical_code_folding(tmp_path, compiler, linker):
    """The shortest symbol is the best known, and it is neither the first nor the last."""
    one, two = Source(tmp_path / "one.c"), Source(tmp_path / "two.c")
    names = ["first_here", "near", "last_here", "first_there", "far"]
    for name in names[:3]:
        one.add_pair(name, 3)
    one.add_pair("first_there", 4)
    two.add_pair("far", 4)
    two.lines += [*(f"void {name}(void);" for name in names),
                  f"int main(void) {{ {'(); '.join(names)}(); return 0; }}"]
    program = build(tmp_path, compiler, [one, two], [
        f"-fuse-ld={linker}", "-ffunction-sections", "-Wl,--icf=all",
        *["-fno-ipa-icf"] * (compiler == "gcc")])
    symbols = dict(functions(program))
    kept = [name for name in names if name in symbols]
    assert len({symbols[name] for name in kept}) == 2
    assert_frames_go_together(program, [one, two], kept)


def test_alias_keeps_the_name_that_it_has_without_lines(tmp_path):
    source = Source(tmp_path / "alias.c")
    source.add_pair("copy_generic", 3)
    source.lines += ['void copy(void) __attribute__((alias("copy_generic")));', "int main(void) {}"]
    program = build(tmp_path, "gcc", [source], [])
    address = dict(functions(program))["copy"].start
    for lines in (False, True):
        assert symbolize(program, [address], lines)[0][address][-1].name == "copy"


def test_code_without_dwarf_does_not_take_the_line_before_it(tmp_path):
    source = Source(tmp_path / "mixed.c")
    source.add_pair("before", 3)
    source.lines.append('asm(".type hidden, @function; hidden: nop; ret; .size hidden, 2");')
    source.add_pair("after", 4)
    source.lines.append("int main(void) {}")
    program = build(tmp_path, "gcc", [source], ["-fno-toplevel-reorder"])
    frames, _ = symbolize(program, dict(functions(program))["hidden"])
    assert {(frame.name, frame.line) for chain in frames.values() for frame in chain} == {
        ("hidden", 0)}
