"""What a guest boots from: Debian's kernel, and an initramfs of its userland and our hotwait."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu",
            "armhf": "arm-linux-gnueabihf"}
UNNEEDED_FOLDERS = {"share", "gconv", "var", "etc"}


class Unavailable(Exception):
    """This machine lacks something that the guest needs."""


def need(*tools: str) -> None:
    for tool in tools:
        if not shutil.which(tool):
            raise Unavailable(f"{tool} is not installed")


@functools.cache
def unpacked(arch: str, part: str) -> Path:
    need("apt-get")
    done = subprocess.run([ROOT / "scripts" / "unpack.sh", arch, part], stdout=subprocess.PIPE,
                          text=True)
    if done.returncode:
        raise Unavailable(f"Debian's {arch} {part} could not be fetched")
    return Path(done.stdout.strip())


@functools.cache
def cross_build(arch: str, *targets: str) -> Path:
    """Brings the static hotwait and these further targets up to date; returns the build folder."""
    need(f"{TRIPLETS[arch]}-gcc")
    unpacked(arch, "sysroot")
    done = subprocess.run([ROOT / "scripts" / "dist.sh", arch, *targets], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(f"the {arch} build failed:\n{done.stdout[-6000:]}")
    return ROOT / f"build-{arch}"


def kernel_file(arch: str, pattern: str) -> Path:
    return next(unpacked(arch, "kernel").glob(pattern))


def modules_in_load_order(arch: str, names: Iterable[str]) -> list[Path]:
    """A name that modules.dep does not have is built into the kernel."""
    index = kernel_file(arch, "lib/modules/*/modules.dep")
    lines = [line.replace(":", "").split() for line in index.read_text().splitlines()]
    needs = {Path(line[0]).stem: line for line in lines}
    order = (path for name in names for path in reversed(needs.get(name, [])))
    return [index.parent / path for path in dict.fromkeys(order)]


def archive(folder: Path) -> bytes:
    paths = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in UNNEEDED_FOLDERS]
        paths += [os.path.relpath(os.path.join(parent, name), folder) for name in folders + files]
    return subprocess.run(["cpio", "--create", "--format=newc", "--owner=0:0", "--quiet"],
                          input="\n".join(paths).encode(), stdout=subprocess.PIPE, cwd=folder,
                          check=True).stdout


def write_initramfs(arch: str, modules: Iterable[str], work: Path) -> Path:
    need("cpio")
    cross_build(arch)
    ours = work / "root"
    files = {"init": Path(__file__).with_name("init.sh"),
             "bin/hotwait": ROOT / "dist" / f"hotwait-{arch}"}
    for number, module in enumerate(modules_in_load_order(arch, modules)):
        files[f"early-modules/{number:02}.ko"] = module
    for name, source in files.items():
        (ours / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, ours / name)
        for path in (ours / name, (ours / name).parent):
            path.chmod(0o755)
    # The kernel unpacks one archive after another.
    initramfs = work / "initramfs"
    initramfs.write_bytes(archive(unpacked(arch, "userland")) + archive(ours))
    return initramfs
