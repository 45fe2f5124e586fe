"""Time lost to a cgroup's CPU quota, of either version, under each method."""

import qemu
from guest_support import GuestCase

# A tenth of a CPU, so that nine tenths of the time that a busy thread could run are throttled.
VERSION_2 = """echo +cpu > /sys/fs/cgroup/cgroup.subtree_control; mkdir -p /sys/fs/cgroup/slow/job
echo 10000 100000 > /sys/fs/cgroup/slow/cpu.max"""
VERSION_1 = """umount /sys/fs/cgroup; mount -t tmpfs cgroups /sys/fs/cgroup
mkdir /sys/fs/cgroup/cpu
mount -t cgroup -o cpu cpu /sys/fs/cgroup/cpu; mkdir -p /sys/fs/cgroup/cpu/slow/job
echo 10000 > /sys/fs/cgroup/cpu/slow/cpu.cfs_quota_us"""


class Checks:
    board = qemu.AMD64

    def test_a_quota_is_named_with_the_time_that_it_cost(self):
        self.shell(f"set -e; {self.setup}")
        pid = self.shell("sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $!").stdout.strip()
        self.shell(f"echo {pid} > {self.folder}/job/cgroup.procs")
        for method in "bpf", "perf", "timer":
            with self.subTest(method):
                self.record("-q", "--capture", method, "--duration", 3, "-p", pid)
                report = self.json("report", "--view", "wait", "--sort", "reason,resource")
                row = report["rows"][0]
                quota = f"quota of 0.1 CPUs (10 ms in each 100 ms) in {self.folder}"
                self.assertEqual((row["reason"], row["resource"]), ("throttled", quota))
                self.assertGreater(row["self"], 1e9)
                findings = {each["id"]: each["text"] for each in report["findings"]}
                self.assertIn(quota, findings["cpu-throttled"])


class Version2(Checks, GuestCase):
    setup, folder = VERSION_2, "/sys/fs/cgroup/slow"


class Version1(Checks, GuestCase):
    setup, folder = VERSION_1, "/sys/fs/cgroup/cpu/slow"
