"""What `report -o` replaces, what it refuses to replace, and who may read the result."""

import os
import shutil
import stat
import struct

import pytest

from harness.paths import UNSPOOL
from harness.reporting import Builder, folded, refusal, report, run_report, store_name, warned

NOBODY = 65534
ACL = "system.posix_acl_access"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to other users")


def access(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def earlier(path, mode, owner=(-1, -1)):
    path.write_text("earlier")
    os.chown(path, *owner)
    path.chmod(mode)
    return path


def acl_for_reader(user):
    """user::rw-, user:USER:r--, group::---, mask::r--, other::---; see posix_acl_xattr.h."""
    entries = [(0x01, 6, -1), (0x02, 4, user), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("name", ["a.csv", "a.XML", "a.xlsx", "a.speedscope", "a.folded.gz",
                                  "a.svg.gz", "a.pb.bz2"])
def test_name_of_another_format_is_refused(shop, tmp_path, name):
    message = refusal(shop, "-o", tmp_path / name)
    assert all(extension in message for extension in [".html", ".pb.gz", ".folded", ".txt"])
    assert not (tmp_path / name).exists()
    report(shop, "-o", tmp_path / name, "--format=folded")


@pytest.mark.parametrize("name", ["cpu.out", "run.2", "app.v2", "tmp.XqdKaLwPzr", ".csv", "a.b/c"])
def test_name_that_suggests_no_format_gets_the_default(shop, tmp_path, name):
    (tmp_path / "a.b").mkdir()
    report(shop, "-o", tmp_path / name)
    assert (tmp_path / name).read_text() == report(shop)


@needs_root
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_mode_and_owner_are_kept(shop, tmp_path, mode):
    path = earlier(tmp_path / "top.txt", mode, (111, 222))
    (tmp_path / "link.txt").symlink_to(path)
    report(shop, "-o", tmp_path / "link.txt", env={"SUDO_UID": "1234", "SUDO_GID": "5678"})
    assert path.read_text() == report(shop) and access(path) == (mode, 111, 222)


def test_access_control_list_is_kept_and_none_is_inherited(shop, tmp_path):
    listed, plain = (earlier(tmp_path / name, 0o640) for name in ("listed", "plain"))
    try:
        os.setxattr(listed, ACL, acl_for_reader(111))
    except OSError as error:
        pytest.skip(f"this file system has no ACLs: {error}")
    os.setxattr(tmp_path, "system.posix_acl_default", acl_for_reader(222))
    for path in listed, plain:
        report(shop, "-o", path)
    assert os.getxattr(listed, ACL) == acl_for_reader(111) and ACL not in os.listxattr(plain)


def test_replacement_is_private_while_it_is_written(shop, tmp_path):
    """The size limit kills the process at its first write, which leaves the temporary file."""
    path = earlier(tmp_path / "top.txt", 0o600)
    result = run_report(shop, "-o", path, under=["prlimit", "--fsize=0", "--core=0"], umask=0)
    assert result.returncode < 0 and path.read_text() == "earlier"
    assert [access(left)[0] for left in tmp_path.glob(".unspool-*")] == [0o600]


@needs_root
def test_another_users_file_in_a_shared_folder_does_not_pass_on_its_owner(shop, tmp_path):
    tmp_path.chmod(0o1777)
    path = earlier(tmp_path / "top.txt", 0o666, (111, 222))
    report(shop, "-o", path)
    assert access(path) == (0o600, 0, 0)


@needs_root
def test_what_an_ordinary_user_cannot_keep(shop, publish):
    program, profile = publish(UNSPOOL), publish(shop)
    program.parent.chmod(0o777)
    nobody = {"program": program, "user": NOBODY, "group": NOBODY, "extra_groups": []}
    for mode, cause in [(0o644, "read-only"), (0o666, "owner")]:
        path = earlier(program.parent / "top.txt", mode, (111, 222))
        assert cause in refusal(profile, "-o", path, **nobody)
        assert path.read_text() == "earlier"
    report(profile, "-o", earlier(path, 0o640, (NOBODY, 222)), **nobody)
    assert access(path) == (0o600, NOBODY, NOBODY)


def test_read_only_file_and_program_are_not_replaced(shop, tmp_path):
    assert "read-only" in refusal(shop, "-o", earlier(tmp_path / "top.txt", 0o444))
    assert "it is a program" in refusal(shop, "-o", shutil.copy("/bin/true", tmp_path))


def test_stdout_by_its_name_is_appended_to(shop, tmp_path):
    log = earlier(tmp_path / "log", 0o644)
    report(shop, "-o", "/dev/stdout", under=["sh", "-c", '"$@" >> log', "sh"], cwd=tmp_path)
    assert log.read_text() == "earlier" + report(shop)


@pytest.mark.parametrize("arguments", [
    "in/a.pb.gz -o in/a.pb.gz", "in/a.pb.gz -o soft.pb.gz", "soft.pb.gz -o in/a.pb.gz",
    "in/a.pb.gz -o hard.pb.gz", "in/b.pb.gz --base in/a.pb.gz -o in/a.pb.gz", "in -o in/a.pb.gz",
    "in/ -o soft.pb.gz", "- -o in/a.pb.gz"])
def test_input_is_not_replaced(shop, tmp_path, arguments):
    (tmp_path / "in").mkdir()
    for name in "a.pb.gz", "b.pb.gz":
        shutil.copy(shop, tmp_path / "in" / name)
    (tmp_path / "soft.pb.gz").symlink_to("in/a.pb.gz")
    os.link(tmp_path / "in/a.pb.gz", tmp_path / "hard.pb.gz")
    assert "would replace" in refusal("--focus=none", *arguments.split(), cwd=tmp_path,
                                      under=["sh", "-c", 'exec "$@" < in/a.pb.gz', "sh"])
    assert (tmp_path / "in/a.pb.gz").read_bytes() == shop.read_bytes()


def test_stored_profile_is_not_replaced_but_a_report_beside_it_is(tmp_path):
    old, new = (Builder(start=start).add(["main"], 1).save(tmp_path / store_name(start))
                for start in (1_700_000_000, 1_700_003_600))
    assert "one of the inputs" in refusal(tmp_path, "--since", new.name, "-o", old)
    for _ in range(2):
        report(tmp_path, "-o", tmp_path / "merged.pb.gz")
    assert folded(tmp_path / "merged.pb.gz") == {"main": 2}


@pytest.mark.parametrize("label, flags, mode", [
    ("rax", ["--format=pprof"], 0o600), ("x30", ["--group-by=x30", "--format=folded"], 0o600),
    ("request", ["--format=pprof"], 0o644)])
def test_report_with_register_values_is_private(tmp_path, label, flags, mode):
    path = Builder().add(["main"], 1, **{label: "0x5ec2e7"}).save(tmp_path / "in.pb.gz")
    report(path, *flags, "-o", tmp_path / "out", umask=0o022)
    assert access(tmp_path / "out")[0] == mode


@pytest.mark.parametrize("between", ["a.pb.gz", "a.folded"])
@pytest.mark.parametrize("label, mode", [("rax", 0o600), ("request", 0o644)])
def test_register_values_stay_private_once_they_are_frames(tmp_path, between, label, mode):
    path = Builder().add(["main"], 1, **{label: "0x5ec2e7"}).save(tmp_path / "in.pb.gz")
    report(path, "--group-by", label, "-o", tmp_path / between)
    report(tmp_path / between, "-o", tmp_path / "out.folded", umask=0o022)
    assert f"[{label}: 0x5ec2e7]" in (tmp_path / "out.folded").read_text()
    assert access(tmp_path / "out.folded")[0] == mode


@pytest.mark.parametrize("name", ["good.pb.gz", "good.html", "good.txt"])
def test_file_that_an_empty_report_replaces_is_saved(shop, tmp_path, name):
    path = tmp_path / name
    report(shop, "-o", path)
    good = path.read_bytes()
    failed = run_report(shop, "--comm=typo", "-o", path, env={"TMPDIR": tmp_path / "missing"})
    assert failed.returncode == 125 and b"so it is kept" in failed.stderr
    assert path.read_bytes() == good

    _, warnings = warned(shop, "--comm=typo", "-o", path, env={"TMPDIR": tmp_path})
    (copy,) = tmp_path.glob("unspool-*")
    assert f"is now in {copy}\n" in warnings and copy.suffixes == path.suffixes
    assert copy.read_bytes() == good != path.read_bytes() and access(copy)[0] == 0o600


def test_an_empty_profile_is_not_saved(shop, tmp_path):
    for _ in range(2):
        warned(shop, "--comm=typo", "-o", tmp_path / "out.pb.gz", env={"TMPDIR": tmp_path})
    assert not list(tmp_path.glob("unspool-*"))


def test_a_failed_write_is_not_given_the_message_of_an_unreadable_input(shop, tmp_path):
    """Both the input and the output fail with EFBIG."""
    folder = tmp_path / "profiles"
    folder.mkdir()
    shutil.copy(shop, folder / "a.pb.gz")
    with open(folder / "b.pb.gz", "wb") as file:
        file.truncate(1 << 30)
    result = run_report(folder, "-o", tmp_path / "flame.html",
                        under=["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh"])
    assert result.returncode == 125
    assert f"cannot write {tmp_path}/flame.html: File too large; " in result.stderr.decode()
