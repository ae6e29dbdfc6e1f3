"""PLT stubs of the other architectures get their names. This needs no guest."""

import re

import pytest

from harness.build import compile_sources, output_of
from harness.guest import TRIPLETS, cross_compiler
from harness.naming import symbolize

LLD = ["clang", "-fuse-ld=lld"]
LINKS = [
    *((target, *link) for target in ["arm64", "armhf", "ppc64le"]
      for link in [["gcc", "-pie"], ["gcc", "-no-pie"], ["gcc", "-fuse-ld=gold"], LLD]),
    ("arm64", "gcc", "-no-pie", "-Wl,-z,force-bti,-z,pac-plt"),
    ("armhf", "gcc", "-marm", "-Wl,--long-plt"),
    ("ppc64le", "gcc", "-mcpu=power10"),
]


@pytest.mark.parametrize("link", LINKS, ids=" ".join)
def test_plt_stubs(link):
    """The source says what main calls, and in which order; objdump says where those calls go."""
    target, compiler, *flags = link
    command, target_flags = cross_compiler(target, compiler)
    program = compile_sources("stubs", ["names/stubs.c"], command, ["-O1", *target_flags, *flags])
    code = output_of(f"{TRIPLETS[target]}-objdump", "--disassemble=main", program)
    targets = [int(address, 16) for address in re.findall(r"\sblx?\s+(\w+) <", code)]
    frames, warnings = symbolize(program, {start + at for start in targets for at in (0, 8)},
                                 lines=False)
    assert warnings == ""
    for at in 0, 8:
        assert [frames[start + at][0].name for start in targets] == [
            "getenv@plt", "free@plt", "puts@plt", "chosen@plt"]
