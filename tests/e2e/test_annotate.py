"""annotate, and archives."""

import io
import os
import shutil
import subprocess
import tarfile

import support
from support import PROGRAMS, Case


class Annotate(Case):
    method = "auto"

    def setUp(self):
        super().setUp()
        support.require("objdump")
        self.sources = self.dir / ("a folder whose name is too long for a plain tar header " * 2)
        self.sources.mkdir()
        for name in ("tree.c", "common.h"):
            shutil.copy(PROGRAMS / name, self.sources)
        self.build("-O2")
        self.record("-F", "4000", "./tree", "60")
        lines = (PROGRAMS / "common.h").read_text().splitlines()
        loop = next(n for n, line in enumerate(lines, 1) if "while (n--" in line)
        self.hot_lines = (loop, loop + 1)

    def build(self, level):
        self.run_command("gcc", level, "-g", "-o", "tree", self.sources / "tree.c")

    def assert_annotated(self, *words):
        answer = self.json("annotate", *words)
        self.assertEqual((answer["symbol"], answer["unit"], answer["problems"]),
                         ("hot60", "ns", []))
        top = answer["lines"][0]
        self.assertEqual(os.path.basename(top["file"]), "common.h")
        self.assertIn(top["line"], self.hot_lines)
        self.assertRegex(top["text"], r"while|6364136223846793005")
        return answer

    def test_lines_and_instructions_add_up_to_the_report(self):
        answer = self.assert_annotated()
        row, = (r for r in self.json("report")["rows"] if r["symbol"] == "hot60")
        for part in ("lines", "instructions"):
            self.assertEqual(sum(each["samples"] for each in answer[part]), row["samples"])
        addresses = {each["address"] for each in answer["instructions"]}
        jumps = [each["target"] for each in answer["instructions"] if each["target"]]
        self.assertTrue(jumps and addresses.issuperset(jumps))
        text = self.hotwait("annotate", "hot60").stdout
        self.assertIn("spin, inlined from common.h", text)
        self.assertIn("hot60", self.hotwait("annotate", "hot6", status=1).stderr)

    def test_a_whole_name_comes_before_a_costlier_one_that_ends_in_it(self):
        self.run_command("objcopy", "--strip-debug", "--redefine-sym", "hot60=fast.hot30", "tree")
        self.record("./tree", "60")
        self.assertEqual(self.json("annotate", "hot30")["symbol"], "hot30")

    def test_what_differs_from_what_ran_is_reported(self):
        self.build("-O1")
        (self.sources / "common.h").write_text("\n" + (PROGRAMS / "common.h").read_text())
        answer = self.json("annotate", "hot60")
        self.assertEqual(answer["instructions"], [])
        self.assertRegex(answer["problems"][0], "tree differs from the binary that ran")
        self.assertRegex(answer["problems"][1], "common.h was changed after")
        self.assertIn("differs", self.hotwait("annotate", "--assembly", status=1).stderr)

    def test_moved_sources_and_a_whole_tree(self):
        self.sources.rename(self.dir / "moved")
        self.assertIn("--source-dir", self.hotwait("annotate").stdout)
        self.assert_annotated("--source-dir", "moved")
        self.assert_annotated("--prefix-map", f"{self.sources}=moved")
        self.hotwait("annotate", "--source-dir", "moved", "--output-dir", "out")
        written = self.dir / "out" / self.sources.relative_to("/") / "common.h.txt"
        self.assertRegex(written.read_text(), rf"% +({'|'.join(map(str, self.hot_lines))}) ")

    def test_an_archive_stands_in_for_all_of_it(self):
        support.require("zstd", "tar")
        report = self.json("report")
        self.hotwait("archive", "-o", "all.tar.zst")
        self.assertEqual((self.dir / "all.tar.zst").stat().st_mode & 0o777, 0o600)
        listed = self.run_command("tar", "--zstd", "-tf", "all.tar.zst").stdout.splitlines()
        self.assertIn(f"root{self.sources}/tree.c", listed)
        shutil.rmtree(self.sources)
        for name in ("tree", "hotwait.data"):
            (self.dir / name).unlink()
        self.assertEqual(self.json("report", "-i", "all.tar.zst"), report)
        self.assertTrue(self.assert_annotated("-i", "all.tar.zst")["instructions"])

        whole = (self.dir / "all.tar.zst").read_bytes()
        (self.dir / "cut.tar.zst").write_bytes(whole[:100])
        self.assertIn("cut off", self.hotwait("report", "-i", "cut.tar.zst", status=1).stderr)

    def test_a_source_whose_lines_end_in_carriage_returns(self):
        header = self.sources / "common.h"
        times = header.stat()
        header.write_bytes(header.read_bytes().replace(b"\n", b"\r"))
        os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))
        self.assert_annotated()

    def test_reading_an_archive_writes_nowhere_else(self):
        support.require("zstd")
        outside, temporary = self.dir / "outside", self.dir / "outside" / "tmp"
        temporary.mkdir(parents=True)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            tar.add(self.dir / "hotwait.data", "hotwait.data")
            link = tarfile.TarInfo("root/link")
            link.type, link.linkname = tarfile.SYMTYPE, str(outside)
            tar.addfile(link)
            for name in ("root/link/a", "root/../../b", f"{outside}/c", f"root/{outside}/d"):
                tar.addfile(tarfile.TarInfo(name))
        subprocess.run(["zstd", "-q", "-o", self.dir / "odd.tar.zst"], input=packed.getvalue(),
                       check=True)
        self.hotwait("annotate", "-i", "odd.tar.zst", env={**os.environ, "TMPDIR": str(temporary)})
        self.assertEqual(list(outside.rglob("*")), [temporary])
