"""`unspool annotate` on built profiles: the choice of a function, its files, and bad input."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from harness.annotating import (AddressBuilder, annotate, annotate_refusal, objdump, run_annotate,
                                sampled, symbols)
from harness.build import output_of
from harness.paths import BUILD, ROOT, WORKLOADS
from harness.reporting import Builder, refusal, run_report, store_name

needs_root = pytest.mark.skipif(os.geteuid(), reason="needs root; run `sudo make test`")
SECRET = "the-secret-text"


class Project:
    """A program that is built in the test's folder, and a profile of every instruction of it."""

    def __init__(self, folder, compiler="gcc", *flags):
        self.folder, self.sources = folder, folder / "src"
        shutil.copytree(WORKLOADS / "annotate", self.sources, copy_function=shutil.copy)
        self.source, self.program = self.sources / "hot.c", folder / "hot"
        self.command = [compiler, "-O2", "-g", *flags, self.source, "-o", self.program]
        output_of(*self.command)
        self.functions, instructions = symbols(self.program), objdump(self.program)
        profile = AddressBuilder(self.program, start=int(time.time()) + 1)
        for name, span in self.functions.items():
            for address in filter(instructions.__contains__, span):
                profile.add([address], 1)
        self.profile = profile.save(folder / "profile.pb.gz")

    def annotate(self, *arguments, function="crunch"):
        return annotate(function, *arguments, cwd=self.folder)

    def keep_lines(self):
        """Gives the profile names and lines of its own, as `record` does."""
        run_report("--debug-dir", self.program, self.profile, "-o", self.folder / "named.pb.gz",
                   check=True)
        os.rename(self.folder / "named.pb.gz", self.profile)
        return self


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def has_source(listing):
    return "the plain line" in listing.text


def set_age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def script_profile(path, *lines, folder=None):
    profile = Builder(start=int(time.time()))
    profile.message.mapping[0].filename = profile.string("[python]")
    for line in lines or [1]:
        profile.add([f"f@{path}:{line}"], 1)
    return profile.save((folder or path.parent) / "script.pb.gz")


def test_lines_have_self_and_total_and_inlined_code_below_them(shop):
    listing = annotate("--no-instructions", "parse", shop)
    assert listing.text.startswith(
        "Function: parse\nsamples: 30 self (30.00%) and 60 total (60.00%), of 100\n")
    assert sampled(listing.lines) == {7: (0, 30), 9: (30, 30)}
    assert [(*row.counts, row.text) for row in listing.inlined] == [
        (30, 30, "> next_token lex.h:3")]
    assert "no source: parse.c was not found; say where it is with --source-dir" in listing.warnings
    assert listing.warnings.count("\n") == 1


def test_inlined_code_is_named_without_template_arguments(tmp_path):
    names = {"std::map<int, less<int> >::operator<": "std::map<>::operator<", "a<b": "a<b",
             "<T as U>::f<V>": "<T as U>::f<>", "Ptr<T>::operator->": "Ptr<>::operator->"}
    profile = Builder()
    for name in names:
        profile.add([("f@a.cc:1", f"{name}@b.h:2")], 1)
    listing = annotate("f", profile.save(tmp_path / "templates.pb.gz"))
    assert {row.text for row in listing.inlined} == {f"> {name} b.h:2" for name in names.values()}


def test_recursion_counts_once(shop):
    assert sampled(annotate("render", shop).lines) == {40: (0, 20), 44: (20, 20)}


def test_samples_are_selected_as_in_report(shop, tmp_path):
    for selection in "--comm=db", "-p20", "--focus=query", "--ignore=serve", "--label=tid=20":
        assert sampled(annotate(selection, "parse", shop).lines) == {9: (20, 20)}
    assert sampled(annotate("parse", shop, shop).lines)[9] == (60, 60)
    assert "300.00ms" in run_annotate("parse", "-", input=shop.read_bytes()).stdout.decode()
    assert '--pid cannot be "x"' in annotate_refusal("--pid=x", "parse", shop)

    store = tmp_path / "store"
    store.mkdir()
    for line, start in enumerate([1_700_000_040, 1_700_000_100], 1):
        Builder(start=start).add([f"f@a.c:{line}"], 1).save(store / store_name(start))
    assert list(sampled(annotate("f", store).lines)) == [1, 2]
    assert list(sampled(annotate("--since=+60s", "f", store).lines)) == [2]


def test_frames_that_the_profile_asks_to_hide_count_for_their_caller(tmp_path):
    profile = Builder().add(["f@a.c:1", "malloc@m.c:2"], 3)
    profile.message.drop_frames = profile.string("malloc")
    path = profile.save(tmp_path / "hides.pb.gz")
    assert sampled(annotate("f", path).lines) == {1: (3, 3)}
    assert [each["name"] for each in pane_data(page_text(path))["functions"]] == ["f"]


def test_a_script_has_the_time_of_its_interpreter(script):
    assert sampled(annotate("total", script).lines) == {21: (10, 10), 22: (30, 30)}
    assert sampled(annotate("save", script).lines) == {31: (0, 20)}


def test_idle_threads_are_left_out_unless_only_they_have_the_function(tmp_path):
    profile = (Builder().add(["wait@a.c:1"], 1).add(["pool@a.c:9", "wait@a.c:2"], 9, idle="yes")
               .save(tmp_path / "idle.pb.gz"))
    assert sampled(annotate("wait", profile).lines) == {1: (1, 1)}
    assert sampled(annotate("--idle", "wait", profile).lines) == {1: (1, 1), 2: (9, 9)}
    assert sampled(annotate("pool", profile).lines) == {9: (0, 9)}


def test_a_function_is_chosen_by_its_row_its_name_or_a_pattern(tmp_path):
    profile = Builder()
    for count, place in enumerate(["helper@a.c:1", "helper@b.c:2", "json::parse@c.cc:3",
                                   "json::parse_all@c.cc:4", "Vec::operator[]@d.h:5"], 1):
        profile.add([place], count)
    profile.message.function[2].system_name = profile.string("_ZN4json5parseEv")
    path = profile.save(tmp_path / "names.pb.gz")
    for text, line in [("helper [b.c]", 2), (" helper [a.c]\n", 1), ("json::parse", 3),
                       ("parse", 3), ("_ZN4json5parseEv", 3), ("p.*_all$", 4), ("operator[]", 5)]:
        assert list(annotate(text, path).lines) == [line]
    assert "fits 2 functions; give one of them, which are 'helper [b.c]', 'helper [a.c]'" in (
        annotate_refusal("helper", path))
    assert "did you mean json::parse" in annotate_refusal("json::prase", path)
    assert 'no function "(" has samples' in annotate_refusal("(", path)
    assert "no function given" in annotate_refusal()
    assert "cannot open profile.pb.gz" in annotate_refusal("f", cwd=tmp_path)
    for swapped in [path, "helper"], [path]:
        assert "was taken for the function" in annotate_refusal(*swapped, cwd=tmp_path)


def test_a_profile_without_names_gets_them_from_the_program(project):
    listing = project.annotate()
    assert listing.warnings == "" and has_source(listing)
    assert [heading.split(",")[0] for heading in listing.headings] == [
        f"Lines of {project.source}", "Instructions of crunch", "Instructions of crunch.cold"]
    assert re.search(r"je +\w+ <crunch.cold>", listing.text)
    assert any("the inlined line" in row.text for row in listing.inlined)
    assert sum(row.counts[1] for row in listing.lines.values()) == len(listing.instructions)
    assert project.annotate(function="scale").headings[1].startswith(
        "Instructions of scale.constprop.0,")


def test_a_function_that_is_only_inlined(project):
    listing, host = project.annotate(function="mix"), project.annotate()
    assert listing.headings[1].startswith("Instructions inlined into crunch")
    assert any("the inlined line" in row.text for row in listing.lines.values())
    assert len(listing.instructions) == sum(row.counts[0] for row in host.inlined) > 0
    assert listing.instructions.items() < host.instructions.items()


def test_a_stripped_program_and_its_debug_file(project):
    debug = project.folder / "debug"
    debug.mkdir()
    output_of("objcopy", "--only-keep-debug", project.program, debug / "hot.debug")
    output_of("strip", project.program)
    span = project.functions["choose"]
    listing = project.annotate(function=f"hot+{span.start:#x}")
    assert min(listing.instructions) == span.start and max(listing.instructions) in span
    assert "no lines: " in listing.warnings and not listing.lines

    # The code and the DWARF are now in two files, and neither is at its path.
    shutil.move(project.program, debug / "any-name")
    listing = project.annotate("--debug-dir", debug)
    assert listing.warnings == "" and listing.instructions and has_source(listing)
    os.remove(debug / "any-name")
    listing = project.annotate("--debug-dir", debug)
    assert f"no instructions: {project.program} does not exist" in listing.warnings
    assert has_source(listing)


def test_a_rebuilt_program_is_refused(project):
    project.keep_lines()
    shutil.copy2(project.program, project.folder / "kept")
    output_of(*project.command, "-O1")
    listing = project.annotate()
    assert f"{project.program} is not the file that ran: its build id is" in listing.warnings
    assert not listing.instructions and has_source(listing)
    assert "is not the file that ran" in annotate_refusal("--no-lines", "crunch", project.profile)
    assert project.annotate("--debug-dir", project.folder).instructions


def test_without_a_build_id_only_a_newer_program_is_refused(tmp_path):
    project = Project(tmp_path, "gcc", "-Wl,--build-id=none")
    name = f"hot+{project.functions['crunch'].start:#x}"
    assert "has no build id, so it may not be" in project.annotate(function=name).warnings
    content = project.program.read_bytes()
    project.program.write_bytes(content[:16] + b"\4" + content[17:])  # a core dump
    assert "it is not a program" in annotate_refusal(name, project.profile)
    project.program.write_bytes(content)
    set_age(project.program, -3600)
    assert "is newer than the profile" in annotate_refusal(name, project.profile)


def test_a_source_that_is_newer_than_the_program_is_refused(project):
    set_age(project.source, -5)
    listing = project.annotate()
    assert f"{project.source} is not the file that ran: it is newer than the program" in (
        listing.warnings)
    assert not has_source(listing) and sampled(listing.lines) and listing.instructions
    assert not has_source(project.annotate("--source-dir", project.sources))
    assert has_source(project.annotate("--newer-source"))


def test_a_checksum_decides_whatever_the_time_is(tmp_path):
    project = Project(tmp_path, "clang", "-gdwarf-5")
    kept = shutil.copytree(project.sources, tmp_path / "kept")
    set_age(project.source, -3600)
    assert project.annotate().warnings == ""
    project.source.write_text(project.source.read_text().replace("plain", "other"))
    set_age(project.source, 3600)
    listing = project.annotate("--newer-source")
    assert "is not the file that ran: its MD5" in listing.warnings
    assert "the other line" not in listing.text
    assert has_source(project.annotate("--source-dir", kept))


def test_files_that_have_moved(tmp_path):
    (tmp_path / "old").mkdir()
    Project(tmp_path / "old")
    new = (tmp_path / "old").rename(tmp_path / "new")
    for rule in f"{tmp_path}/old={new}", f"{tmp_path}/old/={new}/", f"{tmp_path}/old=.":
        listing = annotate("--source-map", rule, "crunch", cwd=new)
        assert listing.warnings == "" and has_source(listing) and listing.instructions
    assert "no function" in annotate_refusal(f"--source-map={tmp_path}/ol={tmp_path}/ne", "crunch",
                                             cwd=new)
    set_age(new / "src/hot.c", -3600)
    listing = annotate("--debug-dir=.", "--source-dir=.", "crunch", cwd=new)
    assert has_source(listing) and "its lines may not be those that ran" in listing.warnings
    assert "give FROM=TO" in annotate_refusal("--source-map=x", "f")
    assert "cannot open --source-dir" in annotate_refusal("--source-dir", new / "none", "f")


def test_a_script_that_is_newer_than_the_profile_is_refused(tmp_path):
    path = tmp_path / "a.py"
    path.write_text("one\n")
    assert "has no line 2, which has samples" in annotate("f", script_profile(path, 2)).warnings
    set_age(path, -30)
    assert "was written during the recording" in annotate("f", script_profile(path)).warnings
    set_age(path, -3600)
    assert "it is newer than the profile" in annotate("f", script_profile(path)).warnings


@pytest.mark.parametrize("root", ["", "src", "src/main/java"])
def test_an_edited_file_is_refused_wherever_it_is_found_by_default(root, tmp_path):
    path = tmp_path / root / "shop/Cart.java"
    path.parent.mkdir(parents=True)
    path.write_text("edited\n")
    profile = script_profile(Path("shop/Cart.java"), folder=tmp_path)
    set_age(path, -3600)
    for options in [], ["--source-dir=."], [f"--source-map=shop={path.parent}"]:
        listing = annotate(*options, "f", profile, cwd=tmp_path)
        assert "it is newer than the profile" in listing.warnings and "edited" not in listing.text
    assert "edited" in annotate("--newer-source", "f", profile, cwd=tmp_path).text
    assert b"may not be those that ran" in run_report(
        "--source", "--newer-source", "--format=html", profile, cwd=tmp_path).stderr


def test_an_edited_file_beside_the_program_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path, "gcc", f"-ffile-prefix-map={tmp_path}=.")
    assert has_source(annotate("crunch", project.profile, cwd="/"))
    set_age(project.source, -5)
    listing = annotate("crunch", project.profile, cwd="/")
    assert "it is newer than the program" in listing.warnings and not has_source(listing)


@pytest.mark.parametrize("content", [b"one\r\ntwo\r\n\tx", b"\xef\xbb\xbfone\ntwo\n\tx\n",
                                     b"one\rtwo\r\tx\r"], ids=["crlf", "bom", "cr"])
def test_line_ends_and_tabs(content, tmp_path):
    (tmp_path / "a b.py").write_bytes(content)
    listing = annotate("f", script_profile(tmp_path / "a b.py", 2))
    assert [row.text for row in listing.lines.values()] == ["one", "two", " " * 8 + "x"]


def test_a_long_function_shows_the_surroundings_of_its_samples(tmp_path):
    (tmp_path / "a.py").write_text("".join(f"line {number}\n" for number in range(1, 1001)))
    profile = script_profile(tmp_path / "a.py", 10, 900, 2**31 - 1)
    listing = annotate("f", profile)
    assert len(listing.lines) < 30 and "... 883 lines without samples" in listing.text
    assert all(row.text == f"line {line}" for line, row in listing.lines.items() if line <= 1000)
    assert len(annotate("--all", "f", profile).lines) == 995


def test_source_and_names_stay_text_on_a_terminal(tmp_path):
    path = tmp_path / "\x1b[2J.py"
    path.write_bytes("\x1b]0;x\x07 \x9b \u202e".encode() + b" \xff\n" + b"y" * 10**6)
    profile = Builder(types=["\x1b[1m/count"]).add([(f"f\x1b[H@{path}:1", f"g\r@{path}:2")], [1])
    result = run_annotate("^f", profile.save(tmp_path / "odd.pb.gz"))
    text = (result.stdout + result.stderr).decode()
    assert r"\x1b]0;x\x07 \xc2\x9b \xe2\x80\xae \xff" in text
    assert all(map(str.isprintable, text.split("\n"))) and len(text) < 3000


def page_text(profile, *options, **more):
    result = run_report("--format=html", "--source", *options, profile, check=True, **more)
    return result.stdout.decode() + result.stderr.decode()


def test_a_profile_cannot_name_a_file_that_is_not_source(tmp_path):
    for name in "shadow", "id_rsa", ".env", "keys.json":
        (tmp_path / name).write_text(SECRET)
    (tmp_path / "link.c").symlink_to("shadow")
    for name in "shadow", "id_rsa", ".env", "keys.json", "link.c":
        profile = script_profile(tmp_path / name)
        for text in (annotate("--source-dir", tmp_path, "f", profile).warnings,
                     page_text(profile, "--source-dir", tmp_path)):
            assert "does not have the name of a source file" in text and SECRET not in text
        assert SECRET not in annotate("f", profile).text


def test_only_regular_files_of_text_are_read(tmp_path):
    os.mkfifo(tmp_path / "fifo.c")
    (tmp_path / "folder.c").mkdir()
    (tmp_path / "proc.c").symlink_to("/proc/self/environ")
    (tmp_path / "binary.c").write_bytes(b"a\0b")
    with open(tmp_path / "huge.c", "wb") as file:
        file.truncate(1 << 40)
    for name, message in [("fifo.c", "not a regular file"), ("folder.c", "not a regular file"),
                          ("proc.c", "is not a regular file"), ("binary.c", "is not text"),
                          ("huge.c", "is too large")]:
        assert message in annotate("f", script_profile(tmp_path / name)).warnings
    profile = AddressBuilder(shutil.which("true"), path=tmp_path / "fifo.c", name="f").add([8], 1)
    assert "fifo.c is not a regular file" in annotate_refusal("f", profile.save(tmp_path / "p.pb"))


@needs_root
def test_root_shows_a_private_file_only_from_a_folder_that_was_named(tmp_path):
    (tmp_path / "work").mkdir()
    path = tmp_path / "settings.py"
    path.write_text(SECRET)
    tmp_path.chmod(0o700)
    profile = script_profile(path)
    path.chmod(0o600)
    assert "is private and unspool runs as root" in annotate("f", profile, cwd=tmp_path).warnings
    assert SECRET not in page_text(profile, cwd=tmp_path)
    assert SECRET in annotate("--source-dir", tmp_path, "f", profile).text

    # Only its folder keeps this file private. A page takes it only from the working folder.
    path.chmod(0o644)
    assert SECRET in annotate("f", profile).text
    assert SECRET in page_text(profile, cwd=tmp_path)
    assert SECRET not in page_text(profile, cwd="/")
    escaping = script_profile(Path("../settings.py"), folder=tmp_path)
    assert SECRET not in page_text(escaping, "--source-dir=.", cwd=tmp_path / "work")


@needs_root
def test_root_shows_no_private_program_that_lacks_a_build_id(tmp_path):
    project = Project(tmp_path, "gcc", "-Wl,--build-id=none")
    project.program.chmod(0o700)
    name = f"hot+{project.functions['crunch'].start:#x}"
    assert "it is private and has no build id" in annotate_refusal(name, project.profile)


def pane_data(text):
    return json.loads(re.search(r'id="code-data">(.*?)</script>', text, re.S)[1])


def test_a_page_holds_source_only_when_asked(project):
    project.keep_lines()
    plain = run_report("--format=html", project.profile, cwd=project.folder).stdout.decode()
    assert "the plain line" not in plain and "code-data" not in plain
    assert pane_data(page_text(project.profile, cwd=project.folder))["sources"] == [
        str(project.source), str(project.sources / "mix.h")]
    assert "--source is for a flame graph" in refusal("--source", project.profile)


def test_a_page_holds_only_the_hottest_functions(tmp_path):
    profile = Builder()
    for number in range(200):
        profile.add(["main@a.c:1", f"f{number}@a.c:2"], number + 1)
    data = pane_data(page_text(profile.save(tmp_path / "many.pb.gz")))
    assert {each["name"] for each in data["functions"]} == {
        "main", *(f"f{number}" for number in range(141, 200))}


def test_the_service_cannot_reach_the_code_that_reads_sources():
    """Follows the undefined symbols from all of the service's objects."""
    objects = [BUILD / "objects" / path.relative_to(ROOT).with_suffix(".o")
               for path in (ROOT / "daemon").rglob("*.c")]
    owners, needs = {}, {str(path): [] for path in objects}
    listed = output_of("nm", "-APg", *objects)
    for path, name, kind in re.findall(r"^(.*): (\S+) (\w)", listed, re.M):
        if kind == "U":
            needs[path].append(name)
        else:
            owners[name] = path
    reached = [path for path in needs if "/daemon/service/" in path]
    for path in reached:
        reached += {owners[name] for name in needs[path] if name in owners} - set(reached)
    assert owners["flamegraph_write"] in reached
    assert not {owners["source_read"], owners["pane_make"]} & set(reached)
