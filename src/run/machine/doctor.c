#include "run/machine/doctor.h"

#include <glob.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/privilege.h"
#include "event/machine.h"
#include "run/machine/method_check.h"
#include "symbol/kallsyms.h"
#include "symbol/open.h"
#include "symbol/symbolizer.h"

/* Under this, the rings hold so few stack copies that samples are lost on a busy machine. */
#define AMPLE_MEMLOCK_BYTES (8 << 20)

PRINTF_LIKE(5, 6)
static void add_check(struct diagnosis *diagnosis, const char *id, enum check_status status,
		      const char *remedy, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vector_push(&diagnosis->checks, { id, status, string_vformat(format, args),
					  remedy ? string_copy(remedy) : NULL });
	va_end(args);
}

/* Takes `err`, which may be NULL. */
static void add_outcome(struct diagnosis *diagnosis, const char *id, struct error *err,
			const char *success)
{
	if (err)
		add_check(diagnosis, id, CHECK_UNAVAILABLE, err->remedy, "%s", err->message);
	else
		add_check(diagnosis, id, CHECK_OK, NULL, "%s", success);
	error_destroy(err);
}

static void check_methods(struct diagnosis *diagnosis)
{
	static const struct {
		enum capture_method id;
		const char *name, *gives;
	} methods[] = {
		{ CAPTURE_BPF, "bpf", "samples the shortest threads, and sees who ends each wait" },
		{ CAPTURE_PERF, "perf", "samples and waits, without disturbing the program" },
		{ CAPTURE_TIMER, "timer", "samples and waits, by stopping the program briefly" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		struct error *err = trial_capture(methods[i].id);
		if (!err && !diagnosis->capture)
			diagnosis->capture = methods[i].name;
		add_outcome(diagnosis, methods[i].name, err, methods[i].gives);
	}
}

static void check_counters(struct diagnosis *diagnosis, const struct event_access *access)
{
	if (access->has_pmu && !access->own_tasks) {
		add_outcome(diagnosis, "counters", event_access_refusal(), "");
		return;
	}
	const char *failure = event_probe_cycles().failure;
	if (!failure) {
		add_check(diagnosis, "counters", CHECK_OK, NULL,
			  "cycles count, and the PMU's overflow interrupt arrives");
		return;
	}
	const char *remedy = NULL;
	if (access->has_pmu)
		remedy = "check the PMU's interrupt in the device tree or firmware";
	else if (access->virtual_machine)
		remedy = "turn on the hypervisor's virtual PMU";
	add_check(diagnosis, "counters", access->has_pmu ? CHECK_LIMITED : CHECK_UNAVAILABLE,
		  remedy, "%s; recordings on time need none", failure);
}

/* Trying a PMU whose interrupts are slow can be enough to make the kernel lower the rate. */
static void check_sample_rate(struct diagnosis *diagnosis, const struct event_access *before)
{
	uint64_t rate = event_max_sample_rate();
	if (rate >= before->max_sample_rate)
		return;
	AUTO(mem_free) char *remedy =
		string_format("%ssysctl kernel.perf_event_max_sample_rate=%" PRIu64,
			      privilege_sudo(), before->max_sample_rate);
	add_check(diagnosis, "sample-rate", CHECK_LIMITED, remedy,
		  "the kernel has just lowered its highest sample rate to %" PRIu64, rate);
}

/* The caller frees it. */
static char *privilege_or_setting(const char *privilege, const char *setting)
{
	return string_format("%s, or: %ssysctl %s", privilege, privilege_sudo(), setting);
}

static void check_kernel_samples(struct diagnosis *diagnosis, const struct event_access *access)
{
	AUTO(mem_free) char *remedy =
		privilege_or_setting(PRIVILEGE_REMEDY("PERFMON"), "kernel.perf_event_paranoid=1");
	if (access->kernel)
		add_check(diagnosis, "kernel-samples", CHECK_OK, NULL,
			  "time in the kernel has stacks");
	else
		add_check(diagnosis, "kernel-samples", CHECK_UNAVAILABLE,
			  access->paranoid > 1 && !access->privileged ? remedy : NULL,
			  "time in the kernel shows as one row");
}

static struct error *try_kernel_symbols(const struct event_access *access)
{
	AUTO(kallsyms_release) struct kallsyms *kallsyms = NULL;
	TRY(kallsyms_read("/proc/kallsyms", NULL, &kallsyms));
	if (!kallsyms_hidden(kallsyms))
		return NULL;

	struct error *err = error_create("/proc/kallsyms hides the kernel's addresses");
	long long restriction = file_read_number("/proc/sys/kernel/kptr_restrict", 0);
	if (access->privileged && restriction > 1)
		return error_advise(err, "%ssysctl kernel.kptr_restrict=1", privilege_sudo());
	if (access->privileged)
		return error_advise(err, "run with CAP_SYSLOG");
	return error_advise(err, "%s%s%ssysctl%s%s",
			    restriction > 1 ? "" : PRIVILEGE_REMEDY("SYSLOG"),
			    restriction > 1 ? "" : ", or: ", privilege_sudo(),
			    access->paranoid > 1 ? " kernel.perf_event_paranoid=1" : "",
			    restriction ? " kernel.kptr_restrict=0" : "");
}

static void check_ptrace(struct diagnosis *diagnosis, const struct event_access *access)
{
	long long scope = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
	AUTO(mem_free) char *remedy = privilege_or_setting(
		PRIVILEGE_REMEDY("SYS_PTRACE"),
		scope == 1 ? "kernel.yama.ptrace_scope=0" : "kernel.yama.ptrace_scope=1");
	if (scope >= 3)
		add_check(diagnosis, "ptrace", CHECK_UNAVAILABLE,
			  "boot with kernel.yama.ptrace_scope below 3",
			  "Yama forbids all tracing: only bpf gives the stacks of waits");
	else if (scope == 0 || access->privileged)
		add_check(diagnosis, "ptrace", CHECK_OK, NULL,
			  "waits have stacks in running processes too (-p)");
	else if (scope == 1)
		add_check(diagnosis, "ptrace", CHECK_LIMITED, remedy,
			  "Yama gives the stacks of waits only in programs that hotwait starts");
	else
		add_check(diagnosis, "ptrace", CHECK_UNAVAILABLE, remedy,
			  "Yama shows the stacks of waits only with CAP_SYS_PTRACE");
}

static void check_memlock(struct diagnosis *diagnosis, const struct event_access *access)
{
	struct rlimit limit;
	/* We raise the soft limit ourselves. */
	if (access->privileged || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_max >= AMPLE_MEMLOCK_BYTES)
		add_check(diagnosis, "memlock", CHECK_OK, NULL, "there is room for the buffers");
	else
		add_check(diagnosis, "memlock", CHECK_LIMITED,
			  "raise memlock to 8192 in /etc/security/limits.conf",
			  "only %s may be locked: small buffers lose samples at high rates",
			  format_size(limit.rlim_max).text);
}

static struct error *try_tracepoints(void)
{
	AUTO(event_list_deinit) struct event_list events = { 0 };
	TRY(event_list_parse(&events, "sched:sched_switch"));
	AUTO(fd_close) int fd = -1;
	return event_open(&events.items[0], (struct event_place){ .cpu = -1, .group_fd = -1 }, &fd);
}

/* NULL unless it is a libc for this machine's own programs. */
static struct binary *open_libc(const char *path)
{
	AUTO(fd_close) int fd = -1;
	AUTO(binary_release) struct binary *libc = NULL;
	if (error_discard(open_in_root(-1, path, &fd)) ||
	    error_discard(binary_open(fd, path, &libc)))
		return NULL;
	return libc->arch == ARCH_HOST ? TAKE(libc) : NULL;
}

static void check_debug_symbols(struct diagnosis *diagnosis)
{
	AUTO(globfree) glob_t found = { 0 };
	AUTO(binary_release) struct binary *libc = NULL;
	glob("/{lib/*-linux-*,lib64,lib}/libc.so.6", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && !libc; i++)
		libc = open_libc(found.gl_pathv[i]);

	bool has_lines = false;
	if (libc) {
		struct debug_search search = { .path = libc->name, .root_fd = -1 };
		AUTO(symbolizer_release) struct symbolizer *symbols =
			symbolizer_create(libc, &search);
		has_lines = symbolizer_status(symbols).has_lines;
	}
	if (has_lines)
		add_check(diagnosis, "debug-symbols", CHECK_OK, NULL, "libc has names and lines");
	else
		add_check(diagnosis, "debug-symbols", CHECK_LIMITED,
			  "install libc6-dbg or your distribution's like, or set DEBUGINFOD_URLS",
			  "none found for libc: its inner functions have no names");
}

static struct error *try_objdump(void)
{
	AUTO(text_list_deinit) struct text_list folders = { 0 };
	text_list_split(&folders, getenv("PATH") ?: "", ":");
	vector_for_each(folder, &folders) {
		AUTO(mem_free) char *path = string_format("%s/objdump", *folder);
		if (!access(path, X_OK))
			return NULL;
	}
	return error_advise(error_create("annotate needs objdump to show instructions"),
			    "install binutils");
}

void diagnosis_init(struct diagnosis *diagnosis)
{
	*diagnosis = (struct diagnosis){ .uid = geteuid() };
	uname(&diagnosis->system);
	struct event_access access = event_access_probe();
	check_methods(diagnosis);
	check_counters(diagnosis, &access);
	check_sample_rate(diagnosis, &access);
	check_kernel_samples(diagnosis, &access);
	add_outcome(diagnosis, "kernel-symbols", try_kernel_symbols(&access),
		    "the kernel's functions have names");
	check_ptrace(diagnosis, &access);
	check_memlock(diagnosis, &access);
	add_outcome(diagnosis, "tracepoints", try_tracepoints(),
		    "they can be counted and recorded");
	check_debug_symbols(diagnosis);
	add_outcome(diagnosis, "disassembly", try_objdump(), "objdump is installed");
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
	vector_for_each(check, &diagnosis->checks) {
		free(check->text);
		free(check->remedy);
	}
	vector_deinit(&diagnosis->checks);
}
