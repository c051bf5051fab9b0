"""Opens every view in Debian's Firefox and WebKit.

Playwright drives only its own builds of those. So a local server sends a page that steps the
dashboard through its views in a frame, and posts what each one showed.
"""

import json
import os
import shutil
import signal
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from threading import Thread

import pytest
from bi.browser import EXPERIMENT_VIEWS, build_fragment

TIMEOUT_SECONDS = 180
EXPECTED_TEXTS = {
    "experiments": "Answer unlikely",
    **{build_fragment("accepted", view): "Known issue" for view in EXPERIMENT_VIEWS},
    build_fragment("winner", "report"): "(+3.60 to +8.40)",
    "survey/staff": "30.0% (25.0% to 35.0%)",
    "retention": "Mar 1, 2026",
}
DRIVER_PAGE = """<!doctype html><meta charset="utf-8">
<iframe src="/dashboard" width="1280" height="800"></iframe>
<script>
onload = async () => {
  const page = frames[0], main = page.document.querySelector("main"), errors = [], views = {};
  page.onerror = (message) => errors.push(message);
  page.onunhandledrejection = (event) => errors.push(String(event.reason));
  for (const fragment of FRAGMENTS) {
    page.location.hash = fragment;
    while (main.dataset.url !== `#${fragment}` && errors.length === 0)
      await new Promise((resolve) => setTimeout(resolve, 20));
    const { scrollWidth, clientWidth } = page.document.documentElement;
    views[fragment] = { text: main.textContent, overflow: scrollWidth - clientWidth };
  }
  fetch("/report", { method: "POST", body: JSON.stringify({ errors, views }) });
};
</script>""".replace("FRAGMENTS", json.dumps(list(EXPECTED_TEXTS)))


def build_firefox_command(directory, port):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    # The test's server is the proxy, so that Firefox's own services reach no other host.
    preferences = {"network.proxy.type": 1, "network.dns.disabled": True}
    for scheme in ("http", "ssl"):
        preferences |= {
            f"network.proxy.{scheme}": "127.0.0.1",
            f"network.proxy.{scheme}_port": port,
        }
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items())
    (directory / "user.js").write_text("\n".join(lines))
    return path and [path, "--headless", "--no-remote", "--profile", directory]


def build_webkit_command(directory, port):
    path = next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"), None)
    return path and shutil.which("xvfb-run") and ["xvfb-run", "--auto-servernum", path]


@pytest.fixture
def server(synthetic_page):
    pages = {"/": DRIVER_PAGE.encode(), "/dashboard": synthetic_page.read_bytes()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, b""))

        def do_POST(self):
            if self.path == "/report":
                server.reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reports = Queue()
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("build_command", [build_firefox_command, build_webkit_command])
def test_every_view_renders_without_an_error(server, tmp_path, build_command):
    command = build_command(tmp_path, server.server_port)
    if not command:
        pytest.skip("the browser is not installed; .ci/run lists its Debian packages")
    with subprocess.Popen(
        [*command, f"http://127.0.0.1:{server.server_port}/"],
        env={"PATH": os.environ["PATH"], "HOME": tmp_path, "TMPDIR": tmp_path},
        start_new_session=True,
    ) as process:
        try:
            report = server.reports.get(timeout=TIMEOUT_SECONDS)
        finally:
            os.killpg(process.pid, signal.SIGTERM)
    assert report["errors"] == []
    for fragment, expected_text in EXPECTED_TEXTS.items():
        assert expected_text in report["views"][fragment]["text"], fragment
        assert report["views"][fragment]["overflow"] == 0, fragment
