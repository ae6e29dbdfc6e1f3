"""Opens a file in the real Firefox Profiler, in Chromium, and asks it for its call trees."""

import contextlib
import http.server
import os
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
from selenium.webdriver.support.wait import WebDriverWait

from .browser import chromium

VARIABLE = "UNSPOOL_FIREFOX_PROFILER"

# These use the objects that the viewer offers in the browser's console.
IS_LOADED = """
const phase = window.getState && selectors.app.getView(getState()).phase;
if (phase === "FATAL_ERROR") throw selectors.app.getView(getState()).error;
return phase === "DATA_LOADED" && !!document.querySelector(".treeView, .EmptyReasons");
"""
READ_THREADS = """
const [range] = arguments;
if (range) dispatch(actions.commitRange(...range));
const threads = profile.threads.map((thread, index) => {
  dispatch(actions.changeSelectedThreads(new Set([index])));
  const tree = window.callTree, nodes = [], {samples} = window.filteredThread;
  const walk = (node, path) => {
    const data = tree.getNodeData(node), shown = tree.getDisplayData(node);
    const stack = [...path, data.funcName];
    nodes.push({stack, self: data.self, category: shown.categoryName, origin: shown.lib,
                inlined: shown.badge?.name === "inlined"});
    tree.getChildren(node).forEach((child) => walk(child, stack));
  };
  tree.getRoots().forEach((root) => walk(root, []));
  let cpu = 0;
  for (let i = 1; i < samples.length; i++)
    cpu += (samples.time[i] - samples.time[i - 1]) * samples.threadCPUPercent[i] / 100;
  return {pid: thread.pid, tid: thread.tid, name: thread.name, process: thread.processName,
          unit: samples.weightType, nodes, cpu,
          markers: window.filteredMarkers.map(({name, start, end}) => [name, start, end])};
});
if (range) dispatch(actions.popCommittedRanges(0));
return threads;
"""


class Viewer:
    def __init__(self, page, origin, files):
        self.page, self.driver, self.origin, self.files = page, page.driver, origin, files

    def open(self, path, view="calltree/"):
        name = f"/exports/{len(self.files)}"
        self.files[name] = path
        self.driver.get(f"{self.origin}/from-url/{quote(self.origin + name, safe='')}/{view}")
        WebDriverWait(self.driver, 100).until(lambda driver: driver.execute_script(IS_LOADED))
        return self

    def all_threads(self, milliseconds=None):
        """Returns what the viewer shows of each thread, perhaps within a range of time."""
        threads = self.driver.execute_script(READ_THREADS, milliseconds)
        for thread in threads:
            thread["stacks"] = {";".join(node["stack"]): node["self"]
                                for node in thread["nodes"] if node["self"]}
        return threads

    def threads(self, milliseconds=None):
        return {thread["tid"]: thread for thread in self.all_threads(milliseconds)}


@contextlib.contextmanager
def firefox_profiler():
    if not os.environ.get(VARIABLE):
        pytest.skip(f"{VARIABLE} does not name the dist folder of a build of the Firefox Profiler")
    folder, files = Path(os.environ[VARIABLE]), {}

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            own = files.get(path) or folder / os.path.normpath(path).lstrip("/")
            return str(own if os.path.isfile(own) else folder / "index.html")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with chromium(watch_canvas=False) as page:
                yield Viewer(page, f"http://127.0.0.1:{server.server_port}", files)
        finally:
            server.shutdown()
