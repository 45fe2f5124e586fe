"""The unwinder at each instruction of a program's life, against the calls that it was seen to make.

Sampling meets a rare instruction once in many runs. This meets them all, and the same in each run.
"""

import collections
import platform

import images
from guest_support import support


class EveryStep(support.Case):
    def root_of(self, arch):
        if arch == "amd64" and platform.machine() != "x86_64":
            self.skipTest("this is not x86-64")
        try:
            images.need("qemu-arm")
            return "/" if arch == "amd64" else images.unpacked(arch, "userland")
        except images.Unavailable as reason:
            self.skipTest(str(reason))

    def check_samples(self, root, *command, right_share=0.999):
        lines = self.run_command(support.BUILD / "tests" / "every_step", root, *command,
                                 env={"PATH": "/usr/bin"}, timeout=600).stdout.splitlines()
        counts = collections.Counter()
        for count, given, verdict, *_ in map(str.split, lines):
            counts[given, verdict] += int(count)
            counts[given] += int(count)
        faults = [line for line in lines if "sampled" in line][:50]

        self.assertGreater(counts["sampled"], 50_000)
        self.assertEqual([line for line in lines if " wrong" in line], [])
        self.assertGreater(counts["sampled", "right"] / counts["sampled"], right_share, faults)
        return counts

    def check(self, arch, *flags):
        root = self.root_of(arch)
        program = support.program("whole_life.c", *flags, compiler=f"{images.TRIPLETS[arch]}-gcc")
        counts = self.check_samples(root, program)
        # Without registers, the loader's alloca() often leaves more than one answer.
        self.assertGreater(counts["blocked"], 20)
        self.assertLess(counts["blocked", "short"] / counts["blocked"], 0.4)
        self.assertLess(counts["faulted", "short"] / counts["faulted"], 0.4)

    def test_x86_64(self):
        self.check("amd64")

    def test_x86(self):
        self.check("amd64", "-m32")

    def test_arm64(self):
        self.check("arm64", "-mbranch-protection=pac-ret+leaf")

    def test_armhf(self):
        self.check("armhf")

    def test_armhf_from_exidx(self):
        self.check("armhf", "-g0", "-funwind-tables", "-marm")

    def test_busybox(self):
        """Its own code has no tables or frame pointers, and its outer functions never return."""
        (self.dir / "numbers").write_text("".join(f"{n}\n" for n in range(20)))
        for arch in "arm64", "armhf":
            with self.subTest(arch):
                root = self.root_of(arch)
                self.check_samples(root, root / "bin" / "busybox", "sed", "-n",
                                   r"s/1\(.\)/\1/w /dev/null", "numbers", right_share=0.995)
