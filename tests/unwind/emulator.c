/* Speaks the remote serial protocol of GDB's manual, appendix E. */
#include "emulator.h"

#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/procfs.h"

#define SOCKET_NAME "./emulator.socket"
#define GDB_SIGTRAP 5
#define ARM_CPSR_THUMB 0x20

static const struct {
	const char *emulator;
	uint8_t pc; /* its place in the reply, after the general registers */
} targets[ARCH_COUNT] = {
	[ARCH_X86_64] = { "qemu-x86_64", 16 },
	[ARCH_X86] = { "qemu-i386", 8 },
	[ARCH_ARM64] = { "qemu-aarch64", 32 },
	[ARCH_ARM] = { "qemu-arm", 15 },
};

/* The reply lasts until the next request. */
PRINTF_LIKE(2, 3) static const char *ask(struct emulator *emulator, const char *format, ...)
{
	static char reply[4096];
	char request[64];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(request, sizeof(request), format, arguments);
	va_end(arguments);
	uint8_t sum = 0;
	for (const char *c = request; *c; c++)
		sum += *c;
	int fd = fileno(emulator->replies);
	if (dprintf(fd, "$%s#%02x", request, sum) < 0 ||
	    fscanf(emulator->replies, "+$%4095[^#]#%*2c", reply) != 1)
		errx(1, "the emulator did not answer '%s'", request);
	send(fd, "+", 1, MSG_NOSIGNAL);
	return reply;
}

static uint64_t hex_word(const char *hex, size_t size)
{
	uint64_t value = 0;
	while (size--)
		value = value << 8 |
			strtoul((char[]){ hex[2 * size], hex[2 * size + 1], 0 }, NULL, 16);
	return value;
}

static void load_registers(struct emulator *emulator)
{
	struct registers *registers = &emulator->registers;
	size_t size = arch_info(registers->arch)->word_size, pc = targets[registers->arch].pc;
	const char *hex = ask(emulator, "g");
	for (size_t i = 0; i < pc; i++) {
		bool swapped = registers->arch == ARCH_X86_64 && (i == 1 || i == 3); /* rbx, rdx */
		registers_set(registers, swapped ? 4 - i : i, hex_word(hex + 2 * size * i, size));
	}
	registers->pc = hex_word(hex + 2 * size * pc, size);
	if (registers->arch == ARCH_ARM)
		registers->pc |= !!(hex_word(hex + strlen(hex) - 8, 4) & ARM_CPSR_THUMB);
}

static void become_emulator(const struct emulator *emulator, const char *root, char **command)
{
	VECTOR(const char *) words = { 0 };
	const char *fixed[] = { targets[emulator->registers.arch].emulator, "-L", root, "-g",
				SOCKET_NAME };
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		vector_push(&words, fixed[i]);
	do
		vector_push(&words, *command);
	while (*command++);
	char base[32];
	snprintf(base, sizeof(base), "%#" PRIx64, emulator->base);
	if (emulator->base)
		setenv("QEMU_GUEST_BASE", base, true);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	execvp(words.items[0], (char **)words.items);
	err(1, "%s", words.items[0]);
}

/* The two processes take turns, and waking another CPU for each turn more than doubles the time. */
static void keep_to_this_cpu(void)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

void emulator_start(struct emulator *emulator, enum arch arch, const char *root, char **command)
{
	*emulator = (struct emulator){ .base = arch_info(arch)->word_size == 4 ? 0x100000000 : 0,
				       .registers.arch = arch };
	keep_to_this_cpu();
	emulator->pid = fork();
	if (emulator->pid < 0)
		err(1, "fork");
	if (!emulator->pid)
		become_emulator(emulator, root, command);

	struct sockaddr_un address = { AF_UNIX, SOCKET_NAME };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	if (fd < 0)
		err(1, "socket");
	while (connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		if (waitpid(emulator->pid, NULL, WNOHANG))
			errx(1, "the emulator did not start");
		usleep(1000);
	}
	unlink(SOCKET_NAME);
	emulator->replies = fdopen(fd, "r");
	load_registers(emulator);
}

/*
 * On arm64 any stop makes a store-exclusive fail, so its loop has to run in one go. At such a
 * loop's load, this returns where it ends: past the store and the branch back. Else 0.
 */
static uint64_t end_of_atomic_loop(const struct emulator *emulator)
{
	enum { MASK = 0x3fc00000, LOAD = 0x08400000, STORE = 0x08000000 };
	uint32_t words[8] = { 0 };
	emulator_read(emulator, emulator->registers.pc, sizeof(words), words);
	if (emulator->registers.arch != ARCH_ARM64 || (words[0] & MASK) != LOAD)
		return 0;
	for (size_t i = 1; i < ARRAY_SIZE(words); i++)
		if ((words[i] & MASK) == STORE)
			return emulator->registers.pc + 4 * (i + 2);
	return 0;
}

bool emulator_step(struct emulator *emulator)
{
	uint64_t end = end_of_atomic_loop(emulator);
	if (end) {
		ask(emulator, "Z0,%" PRIx64 ",4", end);
		ask(emulator, "c");
		ask(emulator, "z0,%" PRIx64 ",4", end);
		load_registers(emulator);
		return true;
	}
	const char *reply = emulator->signal ? ask(emulator, "vCont;S%02x", emulator->signal) :
					       ask(emulator, "s");
	if (text_equal(reply, "W00")) {
		fclose(emulator->replies);
		waitpid(emulator->pid, NULL, 0);
		return false;
	}
	if (reply[0] != 'S' && reply[0] != 'T')
		errx(1, "the program ended with '%s'", reply);
	unsigned int signal = hex_word(reply + 1, 1);
	emulator->signal = signal == GDB_SIGTRAP ? 0 : signal;
	load_registers(emulator);
	return true;
}

size_t emulator_read(const struct emulator *emulator, uint64_t address, size_t size, void *out)
{
	return procfs_read_memory(emulator->pid, emulator->base + address, size, out);
}
