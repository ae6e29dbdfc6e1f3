"""The waits of Debian's PostgreSQL under pgbench, against the server's own pg_stat_activity."""

import collections
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness.build import output_of
from harness.paths import ROOT
from harness.recording import wait_until
from harness.waits import seconds

CLIENTS, SECONDS = 6, 12
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# The sampler runs within the server, and on another CPU than the load. If it had to displace a
# backend, it would find too few of them running.
LOAD_CPU, SAMPLER_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
SAMPLER = f"""
create temporary table seen (event text);
do $$ declare finish timestamptz := clock_timestamp() + '{SECONDS} s'; begin
  while clock_timestamp() < finish loop
    insert into seen select concat(wait_event_type, ':', wait_event) from pg_stat_activity
      where application_name = 'pgbench';
    perform pg_stat_clear_snapshot(), pg_sleep(0.001 + random() * 0.004);
  end loop;
end $$;
select event from seen"""
# For each kind of wait: the server's events, and the functions within which it reports them.
KINDS = {
    "client": (["Client:ClientRead"], [("secure_read", "WaitEventSetWait")]),
    "log": (["IO:WALSync", "IO:WALWrite", "LWLock:WALWrite"],
            [("XLogFlush", "fdatasync"), ("XLogFlush", "pwrite"),
             ("XLogFlush", "PGSemaphoreLock")]),
    "row locks": (["Lock:transactionid", "Lock:tuple"], [("ProcSleep", "WaitLatch")]),
}


class Server:
    """Runs from the unpacked package, whose installation would start a server for the machine.

    It listens only on a socket in its own folder, which is on a disk.
    """

    def __init__(self, lab, folder):
        architecture = output_of("dpkg", "--print-architecture").strip()
        unpacked = output_of(ROOT / "scripts/foreign-packages", architecture, "postgresql-15")
        for part in "lib", "share":
            shutil.copytree(f"{unpacked.strip()}/usr/{part}/postgresql",
                            folder / part / "postgresql")
        self.folder, self.client = folder, ["-h", folder, "-U", "tester", "postgres"]
        os.chown(folder, 65534, 65534)
        output_of(*AS_NOBODY, self.program("initdb"), "--no-sync", "-A", "trust", "-U", "tester",
                  "data", cwd=folder)
        self.process = lab.spawn(*AS_NOBODY, self.program("postgres"), "-D", folder / "data",
                                 "-h", "", "-k", folder)
        wait_until(lambda: lab.spawn(self.program("pg_isready"), "-h", folder).finish()[0] == 0,
                   "the server")

    def program(self, name):
        return self.folder / "lib/postgresql/15/bin" / name


@pytest.fixture
def server(lab):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        server = Server(lab, Path(folder))
        yield server
        server.process.send_signal(signal.SIGQUIT)
        server.process.wait()


def test_waits_agree_with_the_servers_own(lab, server, figure):
    def query(text):
        return output_of(server.program("psql"), "-qAt", "-c", text, *server.client).split()

    output_of(server.program("pgbench"), "-i", "-s", 2, *server.client)
    os.sched_setaffinity(server.process.pid, {LOAD_CPU})
    lab.spawn("taskset", "-c", LOAD_CPU, server.program("pgbench"), "-c", CLIENTS, "-T", 600,
              *server.client)
    backends = ("select pid from pg_stat_activity"
                " where application_name = 'pgbench' and query ~ '^[A-Z]+ '")
    wait_until(lambda: len(query(backends)) == CLIENTS, "the clients")
    os.sched_setaffinity(server.process.pid, {SAMPLER_CPU})
    session = lab.start("--wall", "-p", ",".join(query(backends)), rate=None)
    session.wait_until_sampling()
    events = collections.Counter(query(SAMPLER))
    session.process.send_signal(signal.SIGINT)
    stacks = session.finish().profile.stacks

    assert seconds(stacks.labelled(unwind="complete")) > 0.999 * seconds(stacks)
    for kind, (names, paths) in KINDS.items():
        theirs = sum(events[name] for name in names) / events.total()
        ours = seconds(stacks.where(lambda stack: any(
            all(any(part in name for name in stack.user_names) for part in path)
            for path in paths))) / seconds(stacks)
        figure(f"postgres, waits for the {kind}: {ours:.1%}, and {theirs:.1%} in pg_stat_activity")
        assert ours == pytest.approx(theirs, abs=0.03) and theirs > 0.02
