"""Debug files from a debuginfod server on loopback."""

import http.server
import os
import socket
import subprocess
import sys
import threading
import time

import support
from stacks import StackCase, hard


class Debuginfod(StackCase):
    def setUp(self):
        super().setUp()
        (self.dir / "served").mkdir()
        self.run_command("objcopy", "--only-keep-debug", hard(), "served/app.debug")
        self.run_command("strip", "-o", "app", hard())

    def record_with(self, port, prefix=(), **variables):
        environment = {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
                       "DEBUGINFOD_CACHE_PATH": str(self.dir / "cache"), "no_proxy": "127.0.0.1",
                       **variables}
        done = self.run_command(*prefix, *self.record_words("./app", "plain"), env=environment)
        self.stacks = self.folded()
        return done.stderr

    def serve(self):
        """Starts Debian's server, which cannot be told an address, where only loopback exists."""
        support.require("debuginfod", "nsenter", "ip")
        unshare = ["unshare", "--user", "--map-root-user", "--net"]
        if self.run_command(*unshare, "true", status=None).returncode:
            self.skipTest("namespaces are not allowed")
        server = self.start(*unshare, "sh", "-c",
                            "ip link set lo up && echo up && "
                            "exec debuginfod -p 8002 -d :memory: -F served",
                            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                            env={**os.environ, "DEBUGINFOD_URLS": ""})
        server.stdout.readline()
        return ["nsenter", "--target", server.pid, "--user", "--net", "--preserve-credentials"]

    def test_names_lines_and_inlined_calls(self):
        inside = self.serve()
        ask = ("import sys, urllib.request as r; "
               "r.build_opener(r.ProxyHandler({})).open(sys.argv[1])")
        build_id = self.run_command("readelf", "-n", "app").stdout.split("Build ID: ")[1].split()[0]
        url = f"http://127.0.0.1:8002/buildid/{build_id}/debuginfo"
        for _ in range(300):
            answer = self.run_command(*inside, sys.executable, "-c", ask, url, status=None)
            if not answer.returncode:
                break
            time.sleep(0.1)
        self.record_with(8002, inside)
        self.assert_whole("main", "case_plain", "work", "spin")

    def test_silent_server_costs_one_timeout(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            warnings = self.record_with(silent.getsockname()[1], DEBUGINFOD_TIMEOUT="1")
        self.assertEqual(warnings.count("from debuginfod"), 1, warnings)
        self.assertFalse(self.stacks.under("work"))
        self.assertGreater(self.stacks.total(), 0)

    def test_slow_server_is_waited_for_and_asked_again_after_a_timeout(self):
        debug_file = (self.dir / "served/app.debug").read_bytes()
        build_id = self.run_command("readelf", "-n", "app").stdout.split("Build ID: ")[1].split()[0]

        class Unpacking(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if build_id not in self.path:
                    return self.send_error(404)
                time.sleep(4.5)
                self.send_response(200)
                self.send_header("Content-Length", str(len(debug_file)))
                self.end_headers()
                self.wfile.write(debug_file)

            def log_message(self, *words):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Unpacking)
        self.addCleanup(server.server_close)
        server.handle_error = lambda *request: None  # the first client hangs up
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        self.assertIn("timed out", self.record_with(server.server_port, DEBUGINFOD_TIMEOUT="1"))
        self.assertNotIn("timed out", self.record_with(server.server_port))
        self.assert_whole("main", "case_plain", "work", "spin")
