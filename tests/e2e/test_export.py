import gzip
import json
import os
import pty
import re
import subprocess

import exports
import support

FORMATS = ["folded", "svg", "html", "pprof", "firefox", "speedscope", "callgrind", "gmon"]


class Agreement(exports.InventedCase):
    def test_every_format_can_count_samples(self):
        self.invent()
        samples, words = self.total(field="samples"), ["--weight", "samples"]
        self.assertEqual(self.folded(*words).total(), samples)
        self.assertEqual(exports.page_total(self.export("html", *words), "cpu"), samples)
        self.assertEqual(exports.svg_frames(self.export("svg", *words))[0][1],
                         f"{samples:,}, 100.0%")
        for form, read_total in exports.TOTALS.items():
            self.assertEqual(read_total(self.export(form, *words)), samples, form)

    def test_the_flame_graph_is_as_wide_as_the_stacks(self):
        self.invent()
        stacks = self.folded("--view", "wall")
        widths = {name: width for name, _, width, _ in
                  exports.svg_frames(self.export("svg", "--view", "wall"))}
        self.assertAlmostEqual(widths["worker"], 100 * stacks.under("worker") / stacks.total(), 2)

    def test_an_empty_selection_gives_empty_files(self):
        self.invent()
        words = ["--comm", "nobody"]
        self.assertEqual(self.export("folded", *words), b"")
        self.assertEqual(exports.svg_frames(self.export("svg", *words)), [])
        self.assertEqual(exports.page_total(self.export("html", *words), "wall"), 0)
        for form, read_total in exports.TOTALS.items():
            self.assertEqual(read_total(self.export(form, *words)), 0, form)
        self.assertIn("no sample", self.hotwait("export", "--format", "gmon", *words,
                                                status=1).stderr)


class Names(exports.InventedCase):
    def test_folded_marks_the_kernel_and_cut_stacks_and_replaces_separators(self):
        self.invent()
        stacks = self.folded()
        names = {name for stack in stacks for name in stack}
        self.assertIn("semi_colon_new line__fn=(1) 7", names)
        self.assertIn("<i>_[1m_\ufffd", {stack[0] for stack in stacks})
        self.assertTrue(any(name.endswith("_[k]") for name in names))
        self.assertEqual({stack.index("[truncated]") for stack in stacks if "[truncated]" in stack},
                         {1})

    def test_no_format_holds_a_control_character_or_bad_utf8(self):
        self.invent()
        text = {form: self.export(form, "--view", "wall") for form in FORMATS}
        text["pprof"] = b"\n".join(exports.protobuf_field(gzip.decompress(text["pprof"]), 6))
        text["html"] = exports.page_block(text["html"].decode(), "description")
        del text["gmon"]
        for form, data in text.items():
            decoded = data.decode()
            if data.startswith(b"{"):
                decoded = json.dumps(json.loads(data), ensure_ascii=False)
                self.assertNotIn("\\u001b", decoded, form)
            self.assertIn("right to left", decoded, form)
            self.assertNotRegex(decoded, exports.CONTROLS, form)

    def test_markup_stays_text(self):
        self.invent()
        self.assertNotIn(b"owned", self.export("html"))
        self.assertIn("</script><script>document.title='owned'</script>",
                      [frame[0] for frame in exports.svg_frames(self.export("svg"))])


class Files(exports.InventedCase):
    def setUp(self):
        super().setUp()
        self.invent()
        self.kept = self.dir / "kept.html"
        self.kept.write_text("before")

    def assert_nothing_changed(self):
        self.assertEqual(self.kept.read_text(), "before")
        self.assertEqual(sorted(os.listdir(self.dir)), ["hotwait.data", "kept.html"])

    def test_the_suffix_names_the_format_and_a_link_stays_one(self):
        (self.dir / "link.html").symlink_to("kept.html")
        self.hotwait("export", "-o", "link.html")
        self.assertTrue(self.kept.read_text().startswith("<!doctype html>"))
        self.assertIn("--format", self.hotwait("export", "-o", "what", status=2).stderr)

    def test_a_bad_input_leaves_the_old_file(self):
        self.hotwait("export", "-i", "missing", "-o", self.kept, status=1)
        self.assert_nothing_changed()

    def test_a_full_device_is_an_error_in_every_format(self):
        for form in FORMATS:
            done = self.hotwait("export", "--format", form, "-o", "/dev/full", status=1)
            self.assertIn("No space left", done.stderr)

    def test_a_recording_is_never_replaced(self):
        before = (self.dir / "hotwait.data").read_bytes()
        self.hotwait("export", "--format", "svg", "-o", "hotwait.data", status=1)
        self.hotwait("stat", "--append", "-o", "hotwait.data", "true", status=125)
        self.assertEqual((self.dir / "hotwait.data").read_bytes(), before)

    def test_a_name_for_standard_output_is_written_through_and_left_in_place(self):
        (self.dir / "out").symlink_to("/proc/self/fd/1")
        recording = (self.dir / "hotwait.data").read_bytes()
        for words, expected in ((("export", "--format", "folded", "-o", "out"),
                                 self.export("folded")),
                                (("import", "hotwait.data", "-o", "out"), recording),
                                (("import", "hotwait.data", "-o", "-"), recording)):
            (self.dir / "log").write_bytes(b"earlier")
            with open(self.dir / "log", "ab") as log:
                self.hotwait(*words, capture_output=False, stdout=log, stderr=subprocess.PIPE)
            self.assertEqual((self.dir / "log").read_bytes(), b"earlier" + expected, words)
            self.assertTrue((self.dir / "out").is_symlink())

    def test_binary_formats_refuse_a_terminal(self):
        leader, follower = pty.openpty()
        self.addCleanup(os.close, leader)
        self.addCleanup(os.close, follower)
        for form in "pprof", "gmon":
            done = self.hotwait("export", "--format", form, status=2, capture_output=False,
                                stdout=follower, stderr=subprocess.PIPE)
            self.assertIn("-o FILE", done.stderr)

    def test_open_hands_the_page_to_the_browser(self):
        os.mkfifo(self.dir / "opened")
        (self.dir / "browser").write_text('printf %s "$1" > opened')
        done = self.hotwait("report", "--open", env={**os.environ, "BROWSER": "sh browser %s"})
        page = self.dir.resolve() / "hotwait.data.html"
        self.assertEqual(done.stdout, f"{page}\n")
        self.assertEqual(self.run_command("cat", "opened").stdout, str(page))
        self.assertEqual(exports.page_total(page.read_bytes(), "cpu"), self.total())


class RealProgram(exports.InventedCase):
    def test_gprof_shows_the_split_and_the_call_graph(self):
        support.require("gprof")
        tree = support.program("tree.c")
        self.record("-q", tree)
        self.hotwait("export", "-o", "gmon.out")
        flat = self.run_command("gprof", "-b", "-p", tree).stdout
        shares = {name: float(share) / 100 for share, name in
                  re.findall(r"^ *([\d.]+) .* (hot\d+)$", flat, re.MULTILINE)}
        stacks = self.folded("--weight", "samples")
        for name, share in ("hot60", 0.6), ("hot30", 0.3), ("hot10", 0.1):
            self.assertAlmostEqual(shares[name], share,
                                   delta=support.share_tolerance(share, stacks.total(), 0.03))
        graph = self.run_command("gprof", "-b", "-q", tree).stdout
        self.assertRegex(graph, r"level19 \[\d+\]\n\[\d+\].* level20 \[\d+\]\n.* hot60 \[")
        self.assertGreater(float(re.search(r"\[\d+\] +([\d.]+) .* main ", graph)[1]), 95)

    def test_the_page_quotes_source_unless_it_changed_or_is_not_wanted(self):
        support.require("gcc")
        source = self.dir / "loop.c"
        source.write_text("int main(void)\n{\n\tfor (volatile int i = 0; i < 1 << 26; i++);\n}\n")
        self.run_command("gcc", "-g", "-o", "loop", source)
        self.record("-q", "./loop")

        def quotes(*words):
            page = self.export("html", *words).decode()
            return b"    for (volatile" in exports.page_block(page, "description")

        self.assertTrue(quotes())
        self.assertFalse(quotes("--no-sources"))
        os.utime(source, (0, (self.dir / "loop").stat().st_mtime + 5))
        self.assertFalse(quotes())
