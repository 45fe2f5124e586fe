"""What is shipped runs the main job outside the checkout, and comes with its pages."""

import os
import shutil
import subprocess

from support import BUILD, ROOT, Case, program, require, scratch

USER_PROGRAM = """
#include <hotwait.h>
int main(void) { hotwait_region_begin("r"); hotwait_region_end("r"); return 0; }
"""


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
        cls.prefix = scratch() / "stage/opt/hotwait"
        make("install", "PREFIX=/opt/hotwait", f"DESTDIR={scratch()}/stage")

    def test_it_profiles(self):
        self.assert_profiles(self.prefix / "bin/hotwait")

    def test_a_program_builds_against_the_library(self):
        (self.dir / "user.c").write_text(USER_PROGRAM)
        environment = {**os.environ, "PKG_CONFIG_PATH": str(self.prefix / "lib/pkgconfig"),
                       "PKG_CONFIG_SYSROOT_DIR": str(scratch() / "stage"),
                       "LD_LIBRARY_PATH": str(self.prefix / "lib")}
        self.run_command("sh", "-c", "gcc user.c $(pkg-config --cflags --libs hotwait) && ./a.out",
                         env=environment)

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
                   "hotwait report -i some.d": "some.data", "hotwait completions fi": "fish"}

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

    def test_the_debian_package_profiles(self):
        require("dpkg-deb", "dpkg-shlibdeps")
        make("deb")
        package = max((ROOT / "dist").glob("hotwait_*.deb"), key=os.path.getmtime)
        self.assertIn("libc6", self.run_command("dpkg-deb", "-f", package, "Depends").stdout)
        self.run_command("dpkg-deb", "-x", package, ".")
        self.assertTrue((self.dir / "usr/share/man/man1/hotwait-record.1.gz").exists())
        self.assert_profiles(self.dir / "usr/bin/hotwait")
