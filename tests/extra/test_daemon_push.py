"""Pushing, against a receiver on loopback that has Pyroscope's limits and answers."""

import base64
import gzip
import os
import re
import subprocess
import time

import pyroscope
import support
from daemon_support import DaemonCase
from support import wait_until


class PushCase(DaemonCase):
    def receiver(self, *troubles, **options):
        server = pyroscope.Server(list(troubles), **options)
        self.addCleanup(server.close)
        return server

    def wait_for_the_queue(self):
        wait_until(lambda: self.status()["push"]["queued"] == 0, "the queue to empty")

    def assert_all_arrived(self, server):
        self.wait_for_the_queue()
        self.assertEqual(server.samples(), self.samples())


class Limits(PushCase):
    """Invented recordings, which a daemon finds in its queue."""

    def enqueue(self, samples, age_s=600):
        """Returns how many running samples it has."""
        queue = self.store / "queue"
        queue.mkdir(0o700, parents=True, exist_ok=True)
        number = len(os.listdir(queue))
        self.run_command(support.BUILD / "tests" / "invent", 1, samples, queue / f"{number}.data",
                         env={"INVENT_START_S": str(int(time.time()) - age_s + number)})
        return self.json("report", "-i", queue / f"{number}.data")["recording"]["samples"]

    def drain(self, server):
        self.start_daemon("--push", server.url, "--paused", "--push-timeout", 100)
        self.wait_for_the_queue()
        return self.status()["push"]

    def test_a_large_recording_goes_in_parts_that_are_within_the_limits(self):
        server = self.receiver().serve()
        expected = self.enqueue(120000)
        self.assertEqual(self.drain(server)["sent"], 1)
        self.assertEqual(server.samples(), expected)
        self.assertGreater(sum(push.stacks for push in server.received), server.stacks_most)
        self.assertGreater(sum(push.size for push in server.received), server.burst_bytes)
        self.assertEqual([answer for answer in server.answers if answer not in (200, 429)], [])

    def test_lower_limits_are_learnt(self):
        for limits in {"stacks_most": 150}, {"burst_bytes": 40000}, {"body_bytes": 9000}:
            with self.subTest(limits):
                server = self.receiver(**limits).serve()
                expected = self.enqueue(8000)
                self.assertEqual(self.drain(server)["refused"], 0)
                self.assertEqual(server.samples(), expected)
                self.assertNotEqual(server.answers[0], 200)
                self.daemon("shutdown")

    def test_no_part_goes_twice_after_our_death(self):
        server = self.receiver(None, "slow").serve()
        expected = self.enqueue(120000)
        self.start_daemon("--push", server.url, "--paused", "--push-timeout", 100)
        wait_until(lambda: not server.troubles, "the second part")
        self.kill_daemon()
        self.drain(server)
        self.assertEqual(server.samples(), expected)

    def test_what_is_too_old_goes_under_another_name(self):
        server = self.receiver().serve()
        old, fresh = self.enqueue(500, age_s=7200), self.enqueue(700)
        self.drain(server)
        self.assertEqual((server.samples("hotwait-late"), server.samples("hotwait")), (old, fresh))

    def test_a_server_that_takes_old_recordings_gets_their_true_time(self):
        server = self.receiver(age_most_s=86400).serve()
        expected = self.enqueue(500, age_s=7200)
        self.drain(server)
        self.assertEqual(server.samples("hotwait"), expected)
        self.assertLess(server.received[0].time_ns / 1e9, time.time() - 7000)

    def test_one_that_always_fails_holds_no_other_up_and_is_kept(self):
        server = self.receiver().serve()
        server.fails_on, fresh = self.enqueue(300), self.enqueue(200)
        self.start_daemon("--push", server.url, "--paused")
        wait_until(lambda: server.samples() == fresh, "the later recording")
        expected, server.fails_on = server.fails_on + fresh, None
        self.wait_for_the_queue()
        self.assertEqual(server.samples(), expected)

    def test_one_that_cannot_be_read_for_now_is_kept(self):
        server = self.receiver().serve()
        late, fresh = self.enqueue(300), self.enqueue(200)
        queued = self.store / "queue" / "0.data"
        queued.rename(self.dir / "aside")
        queued.symlink_to(self.dir)  # it opens, and then every read fails
        self.start_daemon("--push", server.url, "--paused")
        wait_until(lambda: server.samples() == fresh, "the later recording")
        self.assertTrue(queued.is_symlink())
        (self.dir / "aside").rename(queued)
        self.wait_for_the_queue()
        self.assertEqual(server.samples(), late + fresh)

    def test_only_an_invalid_one_is_given_up(self):
        server = self.receiver("invalid").serve()
        _, fresh = self.enqueue(300), self.enqueue(200)
        self.assertEqual(self.drain(server)["refused"], 1)
        self.assertEqual(server.samples(), fresh)


class MethodChecks:
    def test_no_title_is_pushed_and_thread_names_make_no_series(self):
        target = self.start(support.program("titled.c"), "main", "S3CRET", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        self.addCleanup(target.stdin.close)
        target.stdout.readline()
        for words in [], ["--with-arguments"]:
            server = self.receiver(series_most=1).serve()
            self.start_daemon("--push", server.url, *words, target=target)
            wait_until(lambda: self.daemon("dump") and self.samples("--comm", "pool-1"), "pool-1")
            self.daemon("stop")
            self.assert_all_arrived(server)
            text = b"".join(gzip.decompress(push.body) for push in server.received)
            self.assertIn(b"pool-1", text)
            self.assertEqual(b"S3CRET" in text, bool(words))
            self.daemon("reset")
            self.daemon("shutdown")


class Bpf(MethodChecks, PushCase):
    method = "bpf"


class Perf(MethodChecks, PushCase):
    method = "perf"

    def test_an_events_name_becomes_a_valid_sample_type(self):
        server = self.receiver().serve()
        self.start_daemon("--push", server.url, "-e", "page-faults:u", "-c", 1,
                          target=self.start("sh", "-c", "while :; do sleep 0.01; done"))
        self.gather(10)
        self.daemon("stop")
        self.assert_all_arrived(server)
        self.assertEqual(server.received[0].types, ["samples", "page_faults_u"])


class Timer(MethodChecks, PushCase):
    method = "timer"


class Push(PushCase):
    def pprof_samples(self, body):
        support.require("go")
        (self.dir / "body.pb.gz").write_bytes(body)
        text = self.run_command("go", "tool", "pprof", "-top", "-symbolize=none",
                                "-sample_index=samples", "body.pb.gz").stdout
        return int(re.search(r"of (\d+) total", text)[1])

    def test_labels_tenant_and_credentials(self):
        server = self.receiver().serve()
        (self.dir / "secret").write_bytes(b"\xef\xbb\xbf me:pass word\r\n")
        self.start_daemon("--push", server.url, "--service", "shop", "--label", "zone=a b",
                          "--tenant", "team", "--push-credentials", "secret")
        self.gather(50)
        self.daemon("stop")
        self.assert_all_arrived(server)
        self.assertEqual(sum(self.pprof_samples(push.body) for push in server.received),
                         self.samples())
        query, headers = server.received[0].query, server.received[0].headers
        self.assertRegex(query["name"], r"^shop\{service_name=shop,host=.+,user=.+,zone=a b\}$")
        self.assertEqual(headers["X-Scope-OrgID"], "team")
        self.assertEqual(headers["Authorization"],
                         "Basic " + base64.b64encode(b"me:pass word").decode())

    def test_nothing_is_lost_to_a_receiver_in_trouble_or_to_our_own_death(self):
        server = self.receiver("slow", 429, "outage", 500)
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
        self.assertEqual(server.received[0].headers["Authorization"], "Bearer token")

    def test_bad_options_stop_it_from_starting(self):
        url = self.receiver().url
        for words, complaint in [(["--push", "127.0.0.1"], "http://"),
                                 (["--push", url.replace("//", "//a:b@")], "credentials"),
                                 (["--push", url, "--label", "a=b,c"], "NAME=VALUE"),
                                 (["--push", url, "--tenant", "a\r\nb: c"], "control"),
                                 *((["--push", url, option, value], option) for option, value in [
                                     ("--service", "my app"), ("--service", "caf\u00e9"),
                                     ("--service", "a" * 3000), ("--tenant", "a|b"),
                                     ("--label", "__name__=a"), ("--label", "service_name=a"),
                                     ("--label", "a=\udcff"), ("--label", "a=" + "b" * 3000)]),
                                 (["--push", url, "--label=a=1", "--label=a=2"], "twice"),
                                 (["--push", url, *(f"--label=a{i}=1" for i in range(26))],
                                  "room")]:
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
