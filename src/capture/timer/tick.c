#include "capture/timer/tick.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "event/cpus.h"

/* The kinds of process clock, from include/linux/posix-timers_types.h. */
enum { CPUCLOCK_PROF, CPUCLOCK_VIRT, CPUCLOCK_SCHED, CPUCLOCK_PERTHREAD = 4 };

/* A CPU's line in /proc/stat: a name and ten numbers. */
#define STAT_LINE_MAX 224
/* A tick that is this little ahead of a timer is still being handled when that is due. */
#define SAME_INTERRUPT_NS (5 * NS_PER_US)
#define ROUND_MAX_NS (25 * NS_PER_US)

uint64_t tick_period_ns(void)
{
	struct timespec resolution = { 0 };
	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return timespec_ns(resolution);
}

/* How far our time namespace has set CLOCK_MONOTONIC ahead of the kernel's own. */
static int64_t namespace_offset_ns(void)
{
	char text[256], *end;
	if (file_read_small(text, sizeof(text), "/proc/self/timens_offsets") <= 0)
		return 0;
	/* The first line is that clock's: its name or number, seconds and nanoseconds. */
	int64_t seconds = strtoll(text + strcspn(text, " "), &end, 10);
	return seconds * (int64_t)NS_PER_S + strtoll(end, NULL, 10);
}

/* See tick_setup_sched_timer() in kernel/time/tick-sched.c. */
struct tick_schedule tick_schedule_of(uint32_t cpu)
{
	struct tick_schedule schedule = { .period_ns = tick_period_ns() };
	char options[4096];
	if (file_read_small(options, sizeof(options), "/proc/cmdline") > 0 &&
	    strstr(options, "skew_tick=1"))
		schedule.offset_ns = schedule.period_ns / 2 / (uint64_t)get_nprocs_conf() * cpu;
	int64_t period_ns = (int64_t)schedule.period_ns;
	schedule.offset_ns += (uint64_t)(namespace_offset_ns() % period_ns + period_ns);
	schedule.offset_ns %= schedule.period_ns;
	return schedule;
}

uint64_t tick_after(const struct tick_schedule *schedule, uint64_t time_ns)
{
	return time_ns - (time_ns - schedule->offset_ns) % schedule->period_ns +
	       schedule->period_ns;
}

static clockid_t process_clock(uint32_t pid, uint32_t kind)
{
	return (clockid_t)(~pid << 3 | kind);
}

bool tick_comes_at(uint64_t time_ns)
{
	clockid_t own_ticks = process_clock(0, CPUCLOCK_PERTHREAD | CPUCLOCK_PROF);
	uint64_t charged_ns = clock_read_ns(own_ticks), quiet_ns = 0, expiries;
	AUTO(fd_close) int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	struct itimerspec when = { .it_value = timespec_from_ns(time_ns) };
	if (timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL) != 0)
		return false;
	/*
	 * However late the interrupt is, neither the timer nor the charge may come alone. On a slow
	 * processor, the last round that saw neither can have begun well before them.
	 */
	for (uint64_t round_ns = ROUND_MAX_NS;;) {
		uint64_t now_ns = clock_now_ns();
		round_ns = MIN(round_ns, now_ns - quiet_ns);
		bool was_charged = clock_read_ns(own_ticks) != charged_ns;
		if (read(timer, &expiries, sizeof(expiries)) > 0)
			return quiet_ns + 2 * round_ns + SAME_INTERRUPT_NS >= time_ns &&
			       clock_read_ns(own_ticks) != charged_ns;
		if (was_charged || errno != EAGAIN)
			return false;
		quiet_ns = now_ns;
	}
}

clockid_t tick_process_clock(uint32_t pid)
{
	return process_clock(pid, CPUCLOCK_SCHED);
}

bool tick_read_process(uint32_t pid, struct tick_charges *out)
{
	/* A tick on another CPU may fall between the readings of the two clocks. */
	uint64_t user_ns = clock_read_ns(process_clock(pid, CPUCLOCK_VIRT));
	for (int attempt = 0; attempt < 3; attempt++) {
		struct timespec both;
		if (clock_gettime(process_clock(pid, CPUCLOCK_PROF), &both) != 0)
			return false;
		*out = (struct tick_charges){ user_ns, timespec_ns(both) - user_ns };
		user_ns = clock_read_ns(process_clock(pid, CPUCLOCK_VIRT));
		if (user_ns == out->user)
			return true;
	}
	return false;
}

bool tick_read_cpu(uint32_t cpu, struct tick_charges *out)
{
	size_t size = ((size_t)cpu + 2) * STAT_LINE_MAX;
	AUTO(mem_free) char *text = mem_resize(NULL, size, 1);
	char label[24];
	snprintf(label, sizeof(label), "\ncpu%" PRIu32 " ", cpu);
	char *at = file_read_small(text, size, "/proc/stat") > 0 ? strstr(text, label) : NULL;
	if (!at)
		return false;
	out->user = strtoull(at + strlen(label), &at, 10);
	out->user += strtoull(at, &at, 10); /* of threads with a nice value */
	out->system = strtoull(at, NULL, 10);
	return true;
}

uint64_t tick_cpu_unit_ns(void)
{
	return NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* LXCFS renumbers the CPUs, and a nohz_full CPU charges time as it passes. */
bool tick_cpu_is_readable(uint32_t cpu)
{
	struct statfs mount;
	if (statfs("/proc/stat", &mount) != 0 || mount.f_type != PROC_SUPER_MAGIC)
		return false;
	char text[1024];
	AUTO(vector_deinit) struct cpu_list tickless = { 0 };
	if (file_read_small(text, sizeof(text), "/sys/devices/system/cpu/nohz_full") > 0)
		cpu_list_parse(text, &tickless);
	return !cpu_list_has(&tickless, cpu);
}

enum cpu_mode tick_mode_between(const struct tick_charges *before, const struct tick_charges *after)
{
	bool user = after->user != before->user, system = after->system != before->system;
	if (user == system)
		return MODE_UNKNOWN;
	return user ? MODE_USER : MODE_KERNEL;
}

/*
 * CONFIG_POSIX_CPU_TIMERS_TASK_WORK follows from the architecture and the release. A probe would
 * have to spin through several ticks before each recording.
 */
bool tick_timers_fire_on_return(void)
{
	struct utsname system;
	uname(&system);
	if (text_equal(system.machine, "x86_64") || text_equal(system.machine, "i686"))
		return strverscmp(system.release, "5.10") >= 0;
	return text_equal(system.machine, "aarch64") && strverscmp(system.release, "5.16") >= 0;
}
