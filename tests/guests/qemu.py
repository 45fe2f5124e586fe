"""The emulated boards, and the QEMU command line for each."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import images


@dataclass(frozen=True)
class Board:
    name: str
    arch: str
    emulator: str
    machine: str
    cpu: str
    console: str
    virtio_bus: str | None  # without one, the board shares no folders
    cpus: int = 1
    memory_mb: int = 1024
    # Each instruction takes 2**icount ns of the guest's time, however busy the host is, and the
    # PMU can count instructions. With None, the guest's clock is the host's. Several armhf CPUs
    # boot only so.
    icount: int | None = 0
    # Under icount, an idle guest's clock leaps to its next timer: sleeps cost no real time, but
    # waiting for the host (the next command, a shared folder) may seem to take minutes.
    skips_idle: bool = False
    kernel_arguments: str = ""


AMD64 = Board("amd64", "amd64", "qemu-system-x86_64", "q35", "qemu64", "ttyS0", "pci", icount=None)
ARM64 = Board("arm64", "arm64", "qemu-system-aarch64", "virt", "cortex-a57", "ttyAMA0", "device")
ARMHF = Board("armhf", "armhf", "qemu-system-arm", "virt", "cortex-a15", "ttyAMA0", "device")
# Its PMU opens, but reads 0 and never interrupts.
CORTEX_A8 = Board("a8", "armhf", "qemu-system-arm", "cubieboard", "cortex-a8", "ttyS0", None)
BOARDS = {board.name: board for board in (AMD64, ARM64, ARMHF, CORTEX_A8)}

PMU_INTERRUPT = 7
PER_CPU_INTERRUPT = 1
LEVEL_TRIGGERED = 4


def machine_words(board: Board) -> list[str]:
    return [board.emulator, "-machine", board.machine, "-cpu", board.cpu, "-smp", str(board.cpus),
            "-m", str(board.memory_mb), "-nodefaults", "-nic", "none", "-display", "none"]


def device_tree_with_pmu(board: Board, work: Path) -> Path:
    """For ARMv7, QEMU wires the PMU's interrupt but leaves it out of the device tree."""
    images.need("fdtput")
    tree = work / "board.dtb"
    flags = ((1 << board.cpus) - 1) << 8 | LEVEL_TRIGGERED
    for words in (
        [*machine_words(board), "-machine", f"dumpdtb={tree}"],
        ["fdtput", "-p", "-ts", str(tree), "/pmu", "compatible", f"arm,{board.cpu}-pmu"],
        ["fdtput", "-tu", str(tree), "/pmu", "interrupts",
         *map(str, (PER_CPU_INTERRUPT, PMU_INTERRUPT, flags))],
    ):
        subprocess.run(words, check=True, capture_output=True)
    return tree


def folder_words(board: Board, tag: str, folder: Path, options: str) -> list[str]:
    path = str(folder).replace(",", ",,")
    return ["-fsdev", f"local,id={tag},path={path},multidevs=remap,{options}",
            "-device", f"virtio-9p-{board.virtio_bus},fsdev={tag},mount_tag={tag}"]


def command_line(board: Board, shared: Path, work: Path) -> list[str]:
    """Prepares in `work` what the board boots from. Its console is QEMU's stdin and stdout."""
    images.need(board.emulator)
    modules = ["virtio_mmio", "virtio_pci", "9pnet_virtio", "9p"] if board.virtio_bus else []
    words = [*machine_words(board), "-no-reboot",
             "-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console",
             "-kernel", str(images.kernel_file(board.arch, "boot/vmlinuz-*")),
             "-initrd", str(images.write_initramfs(board.arch, modules, work)),
             "-append", f"console={board.console} quiet panic=-1 cryptomgr.notests "
                        f"no_timer_check {board.kernel_arguments}"]
    if board.icount is not None:
        words += ["-icount", f"shift={board.icount},sleep={'off' if board.skips_idle else 'on'}"]
    if board.machine == "cubieboard":
        words += ["-dtb", str(images.kernel_file(board.arch, "usr/lib/*/sun4i-a10-cubieboard.dtb"))]
    elif board.arch == "armhf":
        words += ["-dtb", str(device_tree_with_pmu(board, work))]
    if board.virtio_bus:
        # Owners and modes are kept in files beside, so that they hold without root on the host.
        words += folder_words(board, "shared", shared, "security_model=mapped-file")
        words += folder_words(board, "modules", images.kernel_file(board.arch, "lib/modules"),
                              "security_model=none,readonly=on")
    return words
