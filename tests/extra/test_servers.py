"""The manual's recipes for servers, as typed: as root, and as the servers' own user."""

import http.server
import os
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

import manual
import support

NGINX_CONF = """daemon off; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{upstream}; }} }} }}
"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class SlowUpstream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.1)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *words):
        pass


def answers(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status == 204
    except OSError:
        return False


class Servers(support.Case):
    unprivileged = True

    def serve(self, *words):
        server = self.start(*words, **QUIET)
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)

    def summaries(self, place):
        """The summary's blocked rows, for each user that can record here."""
        (_, script), = manual.scripts(place)
        environment = {**os.environ, "PGDATA": "db",
                       "PATH": f"{Path(support.hotwait_path()).parent}:{os.environ['PATH']}"}
        for self.unprivileged in (True, False) if support.IS_ROOT else (True,):
            self.run_command("sh", "-ec", script, env=environment)
            summary = self.json("report", "--summary")
            if "wait-stacks-denied" not in {finding["id"] for finding in summary["findings"]}:
                yield summary["blocked"]

    def test_postgres_waits_for_rows_and_for_its_log(self):
        tools = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
        if not tools:
            self.skipTest("postgresql is not installed")
        client = ["-h", self.dir, "-U", "postgres", "postgres"]
        self.run_command(tools / "initdb", "--no-sync", "-U", "postgres", "db")
        self.serve(tools / "postgres", "-D", "db", "-k", self.dir, "-h", "")
        support.wait_until(lambda: not self.run_command(tools / "pg_isready", *client[:4],
                                                        status=None).returncode, "postgres")
        self.run_command(tools / "pgbench", "-i", "-s", 1, *client)
        # Without root a flush is seen only while it lasts, so the recorder must get its turns.
        self.start(tools / "pgbench", "-c", 6, "-T", 600, *client, **QUIET)
        has_begun = [tools / "psql", "-Atc", "select count(*) > 8 from pgbench_history", *client]
        support.wait_until(lambda: self.run_command(*has_begun).stdout == "t\n", "pgbench")
        for rows in self.summaries("postgres"):
            # Without bpf, the waits that were too short to look at may come to more.
            first = next(row for row in rows if row["reason"] != "other")
            self.assertTrue({"ProcSleep", "XactLockTableWait"} & {*first["callers"]}, rows[:5])
            self.assertTrue([row for row in rows if row["syscall"] == "fdatasync"
                             and "/pg_wal/0000" in (row["resource"] or "")], rows)

    def test_nginx_waits_for_its_upstream(self):
        support.require("nginx")
        upstream = http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowUpstream)
        self.addCleanup(upstream.server_close)
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        self.addCleanup(upstream.shutdown)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (self.dir / "nginx.conf").write_text(NGINX_CONF.format(port=port,
                                                               upstream=upstream.server_port))
        self.serve("nginx", "-e", "stderr", "-p", self.dir, "-c", "nginx.conf")
        url = f"http://127.0.0.1:{port}/"
        support.wait_until(lambda: answers(url), "nginx")
        threading.Thread(target=lambda: all(iter(lambda: answers(url), False)), daemon=True).start()
        for rows in self.summaries("nginx"):
            self.assertEqual(rows[0]["resource"], f"tcp 127.0.0.1:{upstream.server_port}", rows)
