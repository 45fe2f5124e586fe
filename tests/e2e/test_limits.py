"""Programs and recordings at the limits of docs/limits.md, and past them."""

import resource
import signal

import exports
import support
from support import Case, limit, program


def memory_cap(mib):
    """Options that cap a command's memory, unless the sanitizers need all of its address space."""
    return {} if support.is_sanitized() else {"preexec_fn": limit(resource.RLIMIT_AS, mib << 20)}


class Recording(Case):
    method = "auto"

    def test_a_long_function_name_is_cut_and_marked(self):
        self.record("-q", program("tree.c", f"-Dhot60={'x' * 70000}"), 100)
        names = [row["symbol"] for row in self.json("report")["rows"]]
        self.assertIn("x" * 65532 + "...", names)


class Depth(Case):
    method = "bpf"

    def test_a_stack_past_the_limit_keeps_its_inner_frames_and_is_marked(self):
        self.record("-q", "-F", 99, "--call-graph", "dwarf,2000000",
                    program("deep.c", "-DFRAME_SIZE=8"), 40000, 100)
        stacks = [stack for stack in self.folded("--no-inline") if stack[-1] == "bottom"]
        self.assertEqual({stack[1] for stack in stacks}, {"[truncated]"})
        # While a slow recorder leaves the ring nearly full, the copies are shorter.
        self.assertEqual(max(stack.count("recurse") for stack in stacks), 31743)


class Truncation(exports.InventedCase):
    def test_script_marks_the_same_stacks_as_the_other_outputs(self):
        self.invent()
        marked = self.hotwait("script").stdout.count("0 [truncated] ([unseen])\n\n")
        self.assertEqual(marked, self.folded("--weight", "samples").under("[truncated]"))
        self.assertGreater(marked, 0)


class Reading(exports.InventedCase):
    def test_every_output_bears_the_deepest_stack_and_the_longest_name(self):
        self.invent(samples=200, extreme=True)
        total = self.total()
        for words in (["report", "--stdio"], ["report", "--stdio", "-g", "callee"],
                      ["report", "--summary"], ["script"], ["path"], ["locks"],
                      ["diff", "hotwait.data", "hotwait.data"]):
            with self.subTest(words):
                self.hotwait(*words, text=False, **memory_cap(512))
        for form in ["folded", "svg", "html", *exports.TOTALS]:
            with self.subTest(form):
                data = self.hotwait("export", "--format", form, text=False,
                                    **memory_cap(512)).stdout
                if form in exports.TOTALS:
                    self.assertEqual(exports.TOTALS[form](data), total)
        self.assertGreater(max(map(len, self.folded())), 32768)

    def test_running_out_of_memory_names_the_limit(self):
        if support.is_sanitized():
            self.skipTest("the sanitizers need all of the address space")
        self.invent(samples=600000)
        for mib in range(8, 200, 4):
            done = self.hotwait("script", status=None, text=False, **memory_cap(mib))
            if done.returncode == -signal.SIGABRT:
                break
        self.assertIn(f"out of memory: `ulimit -v` allows {mib} MiB", done.stderr.decode())
