"""What is shipped runs the main job outside the checkout, and comes with its pages."""

import os
import re
import shutil
import subprocess

from support import BUILD, ROOT, Case, method_refusal, program, require, scratch


def make(*words):
    subprocess.run(["make", "-C", ROOT, f"BUILD={BUILD}", *words], check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


class ShippedCase(Case):
    def assert_profiles(self, hotwait):
        self.assertIn("hot60", self.run_command(hotwait, program("tree.c"), 200).stderr)
        self.assertIn("level20", self.run_command(hotwait, "report", "--stdio").stdout)


class Installed(ShippedCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = scratch() / "prefix"
        make("install", f"PREFIX={cls.prefix}")

    def test_it_profiles(self):
        self.assert_profiles(self.prefix / "bin/hotwait")

    def test_its_parts_name_one_version(self):
        version = self.run_command(self.prefix / "bin/hotwait", "--version").stdout
        self.assertRegex(version, r"^hotwait \d+\.\d+\.\d+\n$")
        self.assertIn(version.strip(), (self.prefix / "share/man/man1/hotwait.1").read_text())
        self.assertIn(f"Version: {version.split()[1]}\n",
                      (self.prefix / "lib/pkgconfig/hotwait.pc").read_text())

    def test_the_example_in_the_librarys_page_builds_and_runs(self):
        page = (self.prefix / "share/man/man3/libhotwait.3").read_text()
        example = re.search(r"(?s)EXAMPLES\n\.nf\n(.*?)\.fi", page)[1]
        for markup, text in (".PP", ""), ("\\-", "-"), ("\\e", "\\"):
            example = example.replace(markup, text)
        (self.dir / "user.c").write_text(example)
        environment = {**os.environ, "PKG_CONFIG_PATH": str(self.prefix / "lib/pkgconfig"),
                       "LD_LIBRARY_PATH": str(self.prefix / "lib")}
        self.run_command("sh", "-c", "gcc user.c $(pkg-config --cflags --libs hotwait)",
                         env=environment)
        if refusal := method_refusal("perf", False):
            self.skipTest(refusal)
        self.assertRegex(self.run_command("./a.out", env=environment).stdout, r"\d+ page faults")

    def test_each_function_of_the_library_has_a_valid_page(self):
        require("mandoc")
        names = re.findall(r"HOTWAIT_API .*?(hotwait_\w+)\(",
                           (self.prefix / "include/hotwait.h").read_text())
        self.assertIn("hotwait_counters_open", names)
        for name in names:
            page = self.prefix / f"share/man/man3/{name}.3"
            self.run_command("mandoc", "-Tlint", "-Werror", page)
            self.assertIn(f"\n.BR {name} ()", page.read_text())

    def test_systemd_accepts_the_unit_and_hotwait_its_options(self):
        require("systemd-analyze")
        unit = self.prefix / "lib/systemd/system/hotwait.service"
        done = self.run_command("systemd-analyze", "verify", "--man=no", unit)
        self.assertNotIn("hotwait", done.stderr)
        options = re.search(r'"HOTWAIT_OPTIONS=(.*)"', unit.read_text())[1]
        command = re.search(r"ExecStart=(.*)", unit.read_text())[1]
        self.run_command(*command.replace("$HOTWAIT_OPTIONS", options).split(), "--help")

    def test_each_command_has_a_valid_page_with_all_its_options(self):
        require("mandoc")
        listing = self.hotwait("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        for name in (line.split()[0] for line in listing.splitlines()):
            page = self.prefix / f"share/man/man1/hotwait-{name}.1"
            self.run_command("mandoc", "-Tlint", "-Werror", page)
            text = self.run_command("mandoc", "-Thtml", page).stdout
            for line in self.hotwait(name, "--help").stdout.splitlines():
                if line[6:8] == "--":
                    self.assertIn(line[6:].split()[0], text)

    # What has been typed, and one of the words that must be offered.
    COMPLETIONS = {"hotwait repo": "report", "hotwait report --percent-l": "--percent-limit",
                   "hotwait report --view wai": "wait", "hotwait --durat": "--duration",
                   "hotwait report -i some.d": "some.data", "hotwait completions fi": "fish",
                   "hotwait --capture ti": "timer", "hotwait export --format spe": "speedscope",
                   "hotwait report --sort srcl": "srcline", "hotwait daemon shu": "shutdown"}

    def assert_completes(self, complete):
        (self.dir / "some.data").touch()
        for typed, wanted in self.COMPLETIONS.items():
            self.assertIn(wanted, complete(typed), typed)

    def test_bash_completes(self):
        script = f"""
            . {self.prefix}/share/bash-completion/completions/hotwait
            COMP_WORDS=($1) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _hotwait hotwait "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
            echo "${{COMPREPLY[@]}}"
        """
        self.assert_completes(lambda typed: self.run_command(
            "bash", "-c", script, "", typed).stdout)

    def test_fish_completes(self):
        require("fish")
        script = (f"source {self.prefix}/share/fish/vendor_completions.d/hotwait.fish; "
                  "complete -C $argv[1]")
        self.assert_completes(lambda typed: self.run_command(
            "fish", "-c", script, typed, env={**os.environ, "HOME": str(self.dir)}).stdout)

    def test_zsh_completes(self):
        """Only an interactive zsh completes: type a tab into one, and have it print the line."""
        require("zsh")
        (self.dir / ".zshrc").write_text(
            f"fpath=({self.prefix}/share/zsh/site-functions $fpath)\n"
            "autoload compinit; compinit -u\n"
            "show() { print -r -- $BUFFER >line; exit }; zle -N show; bindkey '^T' show\n"
            "zle-line-init() { print READY }; zle -N zle-line-init\n")
        script = """
            zmodload zsh/zpty; zpty shell zsh -d -i; zpty -r shell seen '*READY*'
            zpty -w -n shell "$1"$'\\t\\x14'; zpty -r shell >/dev/null; cat line
        """
        self.assert_completes(lambda typed: self.run_command(
            "zsh", "-fc", script, "", typed, env={**os.environ, "ZDOTDIR": str(self.dir)}).stdout)


class Packaged(ShippedCase):
    def test_the_binary_profiles_when_copied_alone(self):
        self.assert_profiles(shutil.copy(BUILD / "hotwait", self.dir))

    def test_uninstall_takes_from_a_staged_prefix_all_that_install_put_and_no_more(self):
        where = "PREFIX=/opt/tools", f"DESTDIR={self.dir}/stage"
        prefix = self.dir / "stage/opt/tools"
        make("install", *where)
        self.assert_profiles(prefix / "bin/hotwait")
        self.assertIn("prefix=/opt/tools\n", (prefix / "lib/pkgconfig/hotwait.pc").read_text())
        (prefix / "bin/other").touch()
        make("uninstall", *where)
        left = [path for path in prefix.rglob("*") if not path.is_dir() or "hotwait" in path.name]
        self.assertEqual(left, [prefix / "bin/other"])


class Debian(ShippedCase):
    """scripts/fresh-root.sh also installs and removes the package, which takes a system."""

    @classmethod
    def setUpClass(cls):
        require("dpkg-deb", "dpkg-shlibdeps")
        make("deb", "DEBEMAIL=packager@example.org", "DEBFULLNAME=Test Packager")
        cls.package = max((ROOT / "dist").glob("hotwait_*.deb"), key=os.path.getmtime)

    def test_lintian_finds_no_error(self):
        require("lintian")
        done = self.run_command("lintian", "--fail-on", "error", self.package, status=None,
                                timeout=600)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_it_profiles(self):
        depends = self.run_command("dpkg-deb", "-f", self.package, "Depends").stdout
        self.assertIn("libc6", depends)
        self.run_command("dpkg-deb", "-x", self.package, ".")
        self.assertTrue((self.dir / "usr/share/man/man1/hotwait-record.1.gz").exists())
        self.assert_profiles(self.dir / "usr/bin/hotwait")
