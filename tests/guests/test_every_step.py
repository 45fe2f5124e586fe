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

    def check_samples(self, root, *command, wrong_samples, right_share=0.999):
        lines = self.run_command(support.BUILD / "tests" / "every_step", root, *command,
                                 env={"PATH": "/usr/bin"}, timeout=600).stdout.splitlines()
        counts = collections.Counter()
        for count, given, verdict, *_ in map(str.split, lines):
            counts[given, verdict] += int(count)
            counts[given] += int(count)
        faults = [line for line in lines if "sampled" in line][:50]

        self.assertGreater(counts["sampled"], 50_000)
        self.assertLessEqual(counts["sampled", "wrong"], wrong_samples, faults)
        self.assertGreater(counts["sampled", "right"] / counts["sampled"], right_share, faults)
        return lines, counts

    def check(self, arch, *flags, wrong_samples=0):
        root = self.root_of(arch)
        program = support.program("whole_life.c", *flags, compiler=f"{images.TRIPLETS[arch]}-gcc")
        lines, counts = self.check_samples(root, program, wrong_samples=wrong_samples)
        # Without registers the stack is searched, and the loader's alloca() misleads the search.
        self.assertGreater(counts["blocked"], 20)
        self.assertEqual([line for line in lines if " ld-linux" not in line
                          and ("blocked wrong" in line or "blocked short" in line)], [])
        faulted = counts["faulted", "wrong"] + counts["faulted", "short"]
        self.assertLess(faulted / counts["faulted"], 0.03)

    def test_x86_64(self):
        self.check("amd64")

    def test_x86(self):
        """A few tables of glibc's assembly are wrong, and the start files have none."""
        self.check("amd64", "-m32", wrong_samples=50)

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
                                   r"s/1\(.\)/\1/w /dev/null", "numbers", wrong_samples=10,
                                   right_share=0.995)
