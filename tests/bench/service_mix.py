"""A mix of native, Python and Java services, with short processes among them.

`python3 service_mix.py CLASS_PATH` runs it until its input is closed. It needs shop.py in the
current folder. It also runs in a guest, and so uses nothing of the harness.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

PYTHON = "/usr/bin/python3"


def spawn(*command, **options):
    return subprocess.Popen(list(map(str, command)), start_new_session=True, **options)


@contextlib.contextmanager
def killed_afterwards(*processes):
    try:
        yield
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def servers(class_path):
    """Yields the ports of Flask and of Tomcat."""
    java, = Path("/usr/lib/jvm").glob("java-17-*/bin/java")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        flask = spawn(PYTHON, "-B", "-m", "gunicorn", "--threads", 4, "--bind",
                      f"fd://{listener.fileno()}", "shop:app", pass_fds=[listener.fileno()])
        tomcat = spawn(java, "-cp", class_path, "Shop", stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE)
        with killed_afterwards(flask, tomcat):
            yield listener.getsockname()[1], int(tomcat.stdout.readline())


def repeated(script):
    return spawn("sh", "-c", f"while :; do {script}; done", stdout=subprocess.DEVNULL)


def load(ports):
    """Each part pauses, so that none takes the CPU from the others."""
    return killed_afterwards(
        *(repeated(f"ab -q -k -n {count} 'http://127.0.0.1:{port}/page?count=100'; sleep 0.2")
          for port, count in zip(ports, [20, 100])),
        repeated(f"head -c 400000 {PYTHON} | xz -6; sleep 0.2"),
        repeated(f"sort shop.py | sha256sum; {PYTHON} -c pass; sleep 0.5"))


if __name__ == "__main__":
    with servers(sys.argv[1]) as both, load(both):
        print("ready", flush=True)
        sys.stdin.read()
