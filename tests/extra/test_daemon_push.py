"""Pushing, against a receiver on loopback that enforces Pyroscope's documented ingest contract."""

import base64
import http.server
import os
import re
import ssl
import subprocess
import threading
import time
import urllib.parse

import support
from daemon_support import DaemonCase
from support import wait_until


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def breach(self, path, query, body):
        if path != "/ingest" or query.get("format") != "pprof" or body[:2] != b"\x1f\x8b":
            return "not gzipped pprof, posted to /ingest"
        if not re.fullmatch(r"[^{}]+(\{\w+=[^,{}]+(,\w+=[^,{}]+)*\})?", query.get("name", "")):
            return "no valid name"
        if not 0 < int(query.get("from", 0)) < int(query.get("until", 0)) < time.time() + 2:
            return "no valid times"
        return None

    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        trouble = self.server.troubles.pop(0) if self.server.troubles else None
        if trouble == "slow":
            self.rfile.read(1)  # until the client gives up
            return
        breach = self.breach(url.path, query, body)
        if not trouble and not breach:
            self.server.received.append((query, self.headers, body))
        self.send_response(400 if breach else trouble or 200, breach)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Push(DaemonCase):
    def receiver(self, *troubles, certificate=None):
        """It refuses connections until its serve() is called."""
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        server.server_bind()
        self.addCleanup(server.server_close)
        server.troubles, server.received = list(troubles), []
        server.url = f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"

        def serve():
            server.server_activate()
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.05,)).start()
            self.addCleanup(server.shutdown)
            return server
        server.serve = serve
        return server

    def pprof_samples(self, body):
        support.require("go")
        (self.dir / "body.pb.gz").write_bytes(body)
        text = self.run_command("go", "tool", "pprof", "-top", "-symbolize=none",
                                "-sample_index=samples", "body.pb.gz").stdout
        return int(re.search(r"of (\d+) total", text)[1])

    def assert_all_arrived(self, server):
        wait_until(lambda: self.status()["push"]["queued"] == 0, "the queue to empty")
        self.assertEqual(sum(self.pprof_samples(body) for _, _, body in server.received),
                         self.samples())

    def test_labels_tenant_and_credentials(self):
        server = self.receiver().serve()
        (self.dir / "secret").write_bytes(b"\xef\xbb\xbf me:pass word\r\n")
        self.start_daemon("--push", server.url, "--service", "shop", "--label", "zone=a b",
                          "--tenant", "team", "--push-credentials", "secret")
        self.gather(50)
        self.daemon("stop")
        self.assert_all_arrived(server)
        query, headers, _ = server.received[0]
        self.assertRegex(query["name"], r"^shop\{service_name=shop,host=.+,user=.+,zone=a b\}$")
        self.assertEqual(headers["X-Scope-OrgID"], "team")
        self.assertEqual(headers["Authorization"],
                         "Basic " + base64.b64encode(b"me:pass word").decode())

    def test_nothing_is_lost_to_a_receiver_in_trouble_or_to_our_own_death(self):
        server = self.receiver("slow", 429, 500)
        words = ("--push", server.url, "--push-timeout", "2")
        self.start_daemon(*words)
        self.gather(50)
        wait_until(lambda: self.status()["push"]["failure"], "a refused connection")
        self.kill_daemon()
        server.serve()
        self.start_daemon(*words)
        self.gather(50)
        self.daemon("stop")
        self.assert_all_arrived(server)
        self.assertEqual(server.troubles, [])

    def test_the_queue_is_bounded(self):
        self.start_daemon("--push", self.receiver().url, "--queue-size", "10k",
                          "--interval", "0.05")
        wait_until(lambda: self.status()["push"]["dropped"], "a full queue")
        self.daemon("stop")
        self.assertLessEqual(sum(f.stat().st_size for f in (self.store / "queue").iterdir()), 10000)

    def test_certificates_are_verified(self):
        support.require("openssl")
        self.run_command("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes",
                         "-subj", "/CN=t",
                         "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert")
        both = self.dir / "both"
        both.write_text((self.dir / "key").read_text() + (self.dir / "cert").read_text())
        server = self.receiver(certificate=both).serve()
        self.start_daemon("--push", server.url)
        self.gather(10)
        wait_until(lambda: "certificate" in (self.status()["push"]["failure"] or ""), "a refusal")
        self.daemon("shutdown")
        self.assertEqual(server.received, [])
        self.start_daemon("--push", server.url, "--push-ca", "cert", "--paused",
                          env={**os.environ, "HOTWAIT_PUSH_CREDENTIALS": "token"})
        self.assert_all_arrived(server)
        self.assertEqual(server.received[0][1]["Authorization"], "Bearer token")

    def test_bad_options_stop_it_from_starting(self):
        url = self.receiver().url
        for words, complaint in [(["--push", "127.0.0.1"], "http://"),
                                 (["--push", url.replace("//", "//a:b@")], "credentials"),
                                 (["--push", url, "--label", "a=b,c"], "NAME=VALUE"),
                                 (["--push", url, "--tenant", "a\r\nb: c"], "control")]:
            done = self.daemon("start", "-p", os.getpid(), *words, status=2)
            self.assertIn(complaint, done.stderr)
        (self.dir / "secret").write_text("token", encoding="utf-16")
        done = self.daemon("start", "-p", os.getpid(), "--push", url, "--push-credentials",
                           "secret", status=1)
        self.assertIn("save it as UTF-8", done.stderr)


class Soak(DaemonCase):
    def test_memory_stays_flat_while_processes_come_and_go(self):
        script = "while read n; do for i in $(seq $n); do /bin/true $n $i; done; echo done; done"
        shell = self.start("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.start_daemon("--interval", "1", target=shell)

        def memory_after(count):
            print(count, file=shell.stdin, flush=True)
            shell.stdout.readline()
            time.sleep(0.3)  # a thread is kept for a moment after its exit
            self.daemon("dump")
            with open(f"/proc/{self.status()['pid']}/status") as status:
                return int(re.search(r"RssAnon:\s*(\d+) kB", status.read())[1])

        early, late = memory_after(1000), memory_after(9000)
        print(f"RssAnon: {early} kB after 1,000 processes, {late} kB after 10,000")
        self.assertLess(late, early * 1.1 + 1024)
