"""Builds a generated program with the compiler, C library and flags that its seed picks."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random

HERE = Path(__file__).resolve().parent
TOOLS = ("gcc", "clang", "musl-gcc")


def missing_tools() -> list[str]:
    return [tool for tool in TOOLS if not shutil.which(tool)]


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    libc: str
    frame_pointers: str
    optimization: str
    linking: str

    @staticmethod
    def for_seed(seed: int) -> "Toolchain":
        """Any eight seeds in a row have each mix of compiler, library and frame pointers."""
        random = Random(f"toolchain {seed}")
        return Toolchain(("gcc", "clang")[seed % 2], ("glibc", "musl")[seed // 2 % 2],
                         ("-fomit-frame-pointer", "-fno-omit-frame-pointer")[seed // 4 % 2],
                         random.choice(["-O0", "-O1", "-O2", "-O2"]),
                         random.choice(["-pie", "-pie", "-no-pie", "-static"]))

    def __str__(self) -> str:
        return " ".join(vars(self).values())

    @property
    def gcc(self) -> str:
        return "musl-gcc" if self.libc == "musl" else "gcc"

    def compile(self, source: Path, optimization: str, output: Path) -> None:
        words = [self.gcc if self.compiler == "gcc" else "clang"]
        if (self.compiler, self.libc) == ("clang", "musl"):
            words += ["-nostdlibinc", f"-isystem/usr/include/{platform.machine()}-linux-musl"]
        subprocess.run([*words, "-c", "-g", "-fPIE", "-fasynchronous-unwind-tables",
                        "-D_GNU_SOURCE", self.frame_pointers, optimization, f"-I{HERE}",
                        "-o", str(output), str(source)], check=True)

    def link(self, output: Path, *objects: Path) -> None:
        subprocess.run([self.gcc, self.linking, "-pthread", "-o", output, *objects], check=True)
        output.chmod(0o755)

    def build(self, text: str, folder: Path, cache: Path) -> None:
        """Leaves `program` in the folder. The runtime is compiled once, into the cache."""
        runtime = cache / f"runtime-{self.compiler}-{self.libc}{self.frame_pointers}.o"
        if not runtime.exists():
            self.compile(HERE / "runtime.c", "-O2", folder / "runtime.o")
            os.replace(folder / "runtime.o", runtime)
        (folder / "program.c").write_text(text)
        self.compile(folder / "program.c", self.optimization, folder / "program.o")
        self.link(folder / "program", folder / "program.o", runtime)
