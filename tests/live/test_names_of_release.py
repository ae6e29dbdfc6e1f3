"""Names the profiles that the last release wrote of stripped programs."""

import pytest

from harness.build import compile_sources, output_of
from harness.daemon import Daemon
from harness.profile import Profile
from harness.recording import wait_until
from harness.release import NO_HISTORY, has_release, released_file
from harness.reporting import report

pytestmark = pytest.mark.skipif(not has_release(), reason=NO_HISTORY)


@pytest.fixture
def release():
    return released_file("all", "build/unspool", "unspool")


@pytest.fixture(params=["-pie", "-no-pie"])
def files(request, lab):
    """A program and its library. The lab's folder gets a stripped copy of each."""
    library = compile_sources("liblater.so", ["names/later.c", "workload.c"], "gcc",
                              ["-O2", "-g", "-shared", "-fPIC", "-DLIBRARY",
                               "-Wl,-soname,liblater.so"])
    program = compile_sources("caller", ["names/later_caller.c"], "gcc",
                              ["-O1", "-g", request.param, str(library), "-Wl,-rpath,$ORIGIN"])
    for file in (program, library):
        output_of("strip", "-o", lab.folder / file.name, file)
    return program, library


def calls_to_spin(profile):
    """Each chain of calls from main to spin, with its files, lines and inlined functions."""
    chains = set()
    for stack in profile.stacks.through("spin"):
        names = [frame.name for frame in stack.frames]
        chains.add(tuple((frame.name, frame.source, frame.line)
                         for frame in stack.frames[names.index("main"):names.index("spin")]))
    return chains


def assert_as_if_unstripped(lab, files, source):
    program, library = files
    report(f"--debug-dir={program}", f"--debug-dir={library}", "-o", lab.folder / "named.pb.gz",
           source)
    unstripped = lab.record("--", "env", f"LD_LIBRARY_PATH={library.parent}", program, 0.2,
                            lines=True)
    chain, = calls_to_spin(unstripped.profile)
    assert [name for name, _, line in chain if line] == ["main", "exported", "inlined", "hidden"]
    assert calls_to_spin(Profile(lab.folder / "named.pb.gz")) == {chain}


@pytest.mark.parametrize("lines", [False, True], ids=["no-lines", "lines"])
def test_a_recording(lab, release, files, lines):
    recording = lab.record("-o", "old.pb.gz", "--", lab.folder / "caller", 0.2, lines=lines,
                           program=release, output="old.pb.gz")
    assert not recording.profile.stacks.through("hidden")
    assert_as_if_unstripped(lab, files, recording.path)


@pytest.mark.parametrize("lines", ["no", "yes"])
def test_a_store(lab, release, files, lines):
    process = lab.spawn(lab.folder / "caller", 600)
    daemon = Daemon(lab, process, program=release, interval=1, lines=lines)
    wait_until(lambda: len(daemon.files()) >= 2, "two profiles")
    daemon.process.terminate()
    daemon.process.wait()
    process.kill()
    assert_as_if_unstripped(lab, files, daemon.store)
