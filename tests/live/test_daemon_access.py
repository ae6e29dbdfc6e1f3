"""Who gets profiles from the daemon's port: those who may read its store, and nobody else."""

import os
import re
import struct
import sys
import tempfile
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.recording import in_private_mounts, wait_until

OWNER, MEMBER, OTHER, GROUP = 61001, 61002, 61003, 61010
PRIVATE = ["/", "/profile", "/debug/pprof/profile?seconds=1"]
CLIENT = """
import socket, sys
host, port, path, header, ending = sys.argv[1:]
client = socket.create_connection((host, int(port)))
client.sendall(f"GET {path} HTTP/1.0\\r\\n{header}\\r\\n\\r\\n".encode())
if ending == "half-closed":
    client.shutdown(socket.SHUT_WR)
sys.stdout.buffer.write(client.makefile("rb").read())
"""


@pytest.fixture
def tmp_path():
    """Other users cannot pass pytest's own folders, and so could read no store below them."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def user(uid, gid=None, groups=None):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid if gid is None else gid}",
            f"--groups={groups}" if groups else "--clear-groups"]


def ask(lab, daemon, who, path="/profile", host="127.0.0.1", header="Accept: */*", ending="open"):
    """The status and the body that a client gets which runs under the prefix `who`."""
    status, answer, errors = lab.spawn(*who, sys.executable, "-ISc", CLIENT, host, daemon.port,
                                       path, header, ending).finish()
    assert status == 0, errors
    return int(answer.split()[1]), answer.partition("\r\n\r\n")[2]


def started(lab, target, owner=0, group=GROUP, mode=0o750, **options):
    """A daemon whose store has that owner, group and mode, and holds a profile."""
    (lab.folder / "store").mkdir()
    os.chown(lab.folder / "store", owner, group)
    os.chmod(lab.folder / "store", mode)
    daemon = Daemon(lab, target, interval=0.2, **options)
    wait_until(daemon.files, "a profile")
    return daemon


def test_by_default_only_root_gets_profiles_and_anyone_gets_counters(lab, idle):
    daemon = Daemon(lab, idle, interval=0.2)
    wait_until(daemon.files, "a profile")
    for path in PRIVATE:
        assert ask(lab, daemon, [], path)[0] == 200
        for uid in OTHER, 65534:
            status, body = ask(lab, daemon, user(uid), path)
            assert status == 403 and re.fullmatch(r"user \w+ may not read .*; .*chgrp.*\n", body)
    for path in "/metrics", "/healthz":
        assert ask(lab, daemon, user(OTHER), path)[0] == 200


@pytest.mark.parametrize("mode", [0o750, 0o755, 0o700, 0o740, 0o705], ids=oct)
def test_the_port_admits_those_whom_the_kernel_lets_read_the_store(lab, idle, mode):
    daemon = started(lab, idle, OWNER, mode=mode)
    clients = [user(OWNER), user(MEMBER, GROUP), user(MEMBER, groups=f"5,{GROUP}"), user(MEMBER),
               user(OTHER, 0), user(GROUP, OTHER)]
    readers = []
    for who in clients:
        reader = lab.spawn("env", "-C", daemon.store, *who, "sh", "-c", "cat *.pb.gz")
        readers.append(reader.finish()[0] == 0)
    assert readers == [True, *[mode & 0o50 == 0o50] * 2, False, False, False]
    assert [ask(lab, daemon, who)[0] for who in clients] == [200 if may else 403 for may in readers]


def test_the_folders_above_the_store_count_too(lab, idle):
    daemon = started(lab, idle, OWNER)
    outer = GROUP + 1
    os.chown(lab.folder, 0, outer)
    clients = [user(OWNER), user(MEMBER, GROUP), user(OWNER, outer),
               user(MEMBER, GROUP, groups=outer), user(MEMBER, outer, groups=GROUP)]
    for mode, admitted in [(0o700, [False] * 5), (0o710, [False, False, True, True, True]),
                           (0o711, [True] * 5)]:
        lab.folder.chmod(mode)
        assert [lab.spawn(*who, "ls", daemon.store).finish()[0] == 0 for who in clients] == admitted
        for who, may in zip(clients, admitted):
            status, body = ask(lab, daemon, who, "/")
            assert (status, "a folder above it" in body) == ((200, False) if may else (403, True))


def test_a_change_of_mode_or_acl_applies_at_once_and_refusals_name_the_cure(lab, idle):
    daemon = started(lab, idle)
    assert ask(lab, daemon, user(MEMBER, GROUP))[0] == 200
    assert f"usermod -aG {GROUP} {OTHER}" in ask(lab, daemon, user(OTHER))[1]
    daemon.store.chmod(0o700)
    assert "chmod g+rx" in ask(lab, daemon, user(MEMBER, GROUP))[1]

    # user::rwx, user:OWNER:r-x, group::---, mask::r-x, other::---, as in linux/posix_acl_xattr.h
    entries = [(1, 7, -1), (2, 5, OWNER), (4, 0, -1), (0x10, 5, -1), (0x20, 0, -1)]
    os.setxattr(daemon.store, "system.posix_acl_access",
                struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries))
    assert daemon.store.stat().st_mode & 0o777 == 0o750
    assert ask(lab, daemon, user(MEMBER, GROUP))[0] == 403


def test_a_member_by_the_user_database_need_not_log_in_again(lab, idle):
    (lab.folder / "passwd").write_text(f"ann:x:{MEMBER}:{MEMBER}::/:\nbob:x:{OTHER}:9::/:\n")
    (lab.folder / "group").write_text(f"profiles:x:{GROUP}:ann\n")
    daemon = started(lab, idle, under=in_private_mounts(
        'mount --bind passwd /etc/passwd; mount --bind group /etc/group; exec "$@"'))
    assert ask(lab, daemon, user(MEMBER))[0] == 200
    assert "usermod -aG profiles bob" in ask(lab, daemon, user(OTHER))[1]


def test_the_groups_of_other_processes_and_of_setgid_programs_do_not_count(lab, idle):
    daemon = started(lab, idle)
    lab.spawn(*user(OTHER, groups=GROUP), "sh", "-c", "echo; exec cat").read_line()
    assert ask(lab, daemon, user(OTHER))[0] == 403
    as_setgid = ["setpriv", f"--reuid={OTHER}", f"--rgid={OTHER}", f"--egid={GROUP}",
                 "--clear-groups"]
    assert ask(lab, daemon, as_setgid)[0] == 403


@pytest.mark.parametrize("listen, host", [("[::1]", "::1"), ("127.0.0.1", "::ffff:127.0.0.1"),
                                          ("127.0.0.2", "127.0.0.2")])
def test_every_kind_of_loopback_address(lab, idle, listen, host):
    if ":" in host and "0" * 31 + "1" not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("this machine has no IPv6 on its loopback interface")
    daemon = started(lab, idle, listen=f"{listen}:0")
    assert [ask(lab, daemon, who, host=host)[0]
            for who in ([], user(MEMBER, GROUP), user(OTHER))] == [200, 200, 403]


def test_a_client_that_has_stopped_sending_keeps_its_identity(lab, idle):
    daemon = started(lab, idle)
    assert "may not read" in ask(lab, daemon, user(OTHER), ending="half-closed")[1]
    assert ask(lab, daemon, [], "/?until=1h", ending="half-closed")[0] == 200


def test_anonymous_access_must_be_asked_for_and_a_token_replaces_the_check(lab, idle):
    daemon = started(lab, idle, allow_anonymous="yes")
    assert ask(lab, daemon, user(OTHER))[0] == 200
    (lab.folder / "token").write_text("s3cret")
    daemon.reload(token_file=lab.folder / "token")
    assert [ask(lab, daemon, who)[0] for who in ([], user(OTHER))] == [401, 401]
    daemon.reload(allow_anonymous="no")
    assert ask(lab, daemon, user(OTHER), header="Authorization: Bearer s3cret")[0] == 200


def test_another_sites_page_cannot_use_a_permitted_users_browser(lab, idle):
    daemon = started(lab, idle)

    def status(path, site, destination):
        return daemon.get(path, **{"Sec-Fetch-Site": site, "Sec-Fetch-Dest": destination}).status

    for path in PRIVATE:
        assert daemon.get(path, Host="rebound.example:7419").status == 403
        for site in "cross-site", "same-site":
            assert {status(path, site, use) for use in ("image", "empty", "iframe")} == {403}
    assert status("/", "cross-site", "document") == status("/", "none", "document") == 200
    assert status("/profile", "same-origin", "empty") == 200
