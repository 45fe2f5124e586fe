#include "event/machine.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/clock.h"
#include "base/file.h"
#include "base/privilege.h"
#include "event/pmu.h"

/* 0 if a software event opens on this thread, else the errno. */
static int try_software(bool kernel)
{
	struct perf_event_attr attr = EVENT_DUMMY_ATTR;
	attr.exclude_kernel = !kernel;
	AUTO(fd_close) int fd = event_open_attr(&attr, EVENT_THIS_THREAD);
	return fd < 0 ? errno : 0;
}

static bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };
	if (syscall(SYS_capget, &header, sets))
		return false;
	uint64_t effective = (uint64_t)sets[1].effective << 32 | sets[0].effective;
	if (!(effective >> capability & 1))
		return false;

	/* Capabilities count only in the first user namespace, which maps every id. */
	char map[128];
	return file_read_small(map, sizeof(map), "/proc/self/uid_map") < 0 ||
	       strstr(map, "4294967295");
}

static bool is_virtual_machine(void)
{
#if defined(__x86_64__) || defined(__i386__)
	unsigned int eax, ebx, ecx, edx;
	return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx >> 31;
#else
	char text[128];
	file_read_small(text, sizeof(text), "/proc/device-tree/compatible");
	if (strstr(text, "virt"))
		return true;
	file_read_small(text, sizeof(text), "/sys/class/dmi/id/product_name");
	return strstr(text, "Virtual") || !access("/sys/hypervisor/type", F_OK);
#endif
}

static bool has_pmu(void)
{
	AUTO(pmu_list_deinit) struct pmu_list pmus = { 0 };
	pmu_list_load(NULL, &pmus);
	if (pmus.count)
		return pmus.core_count;

	/* No sysfs here. */
	struct perf_event_attr cycles = { .disabled = 1, .exclude_kernel = 1 };
	AUTO(fd_close) int fd = event_open_attr(&cycles, EVENT_THIS_THREAD);
	return fd >= 0 || errno != ENOENT;
}

uint64_t event_max_sample_rate(void)
{
	return (uint64_t)file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
}

struct event_access event_access_probe(void)
{
	return (struct event_access){
		.paranoid = (int)file_read_number("/proc/sys/kernel/perf_event_paranoid",
						  PARANOID_UNKNOWN),
		.privileged = has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN),
		.admin = has_capability(CAP_SYS_ADMIN),
		.seccomp = prctl(PR_GET_SECCOMP) > 0,
		.virtual_machine = is_virtual_machine(),
		.own_tasks = !try_software(false),
		.kernel = !try_software(true),
		.has_pmu = has_pmu(),
		.max_sample_rate = event_max_sample_rate(),
	};
}

const char *event_no_pmu_reason(const struct event_access *access)
{
	return access->virtual_machine ? "this VM has no PMU; root will not help" :
					 "the kernel drives no PMU here; root will not help";
}

struct error *event_explain_refusal(const struct event_access *access, int errnum)
{
	/* Levels above 2 are Debian's and Ubuntu's own, and their check ignores CAP_PERFMON. */
	bool needs_admin = access->paranoid > 2;
	/* The paranoid level answers EACCES; the filters of containers answer EPERM or ENOSYS. */
	if (errnum == EACCES && needs_admin && !access->admin)
		return error_advise(
			error_create(
				"perf events are denied while kernel.perf_event_paranoid is %d%s",
				access->paranoid,
				access->privileged ? ", even with CAP_PERFMON" : ""),
			"%s, or: %ssysctl kernel.perf_event_paranoid=2",
			PRIVILEGE_REMEDY("SYS_ADMIN"), privilege_sudo());
	if (access->seccomp)
		return error_advise(
			error_create("a seccomp filter, such as a container's, blocks perf events"),
			"start the container with --cap-add %s",
			needs_admin ? "SYS_ADMIN" :
				      "PERFMON, or allow perf_event_open in its profile");
	if (errnum == ENOSYS)
		return error_advise(error_create("this kernel has no perf events"),
				    "use one built with CONFIG_PERF_EVENTS");
	return error_from_errno(errnum, "a security module or the kernel refuses perf events");
}

struct error *event_access_refusal(void)
{
	int errnum = try_software(false);
	if (!errnum)
		return NULL;
	struct event_access access = event_access_probe();
	struct error *err = event_explain_refusal(&access, errnum);
	err->errnum = errnum;
	return err;
}

#define PROBE_PERIOD 200000
#define PROBE_MIN_NS (NS_PER_MS / 2)
#define PROBE_MAX_NS (20 * NS_PER_MS)

/* One for each kind of core: it counts only while we are on a core of its kind. */
struct cycle_counter {
	int fd;
	struct perf_event_mmap_page *ring;
};

DEFINE_VECTOR(cycle_counters, struct cycle_counter);

static size_t probe_ring_size(void)
{
	return 2 * (size_t)getpagesize();
}

static void cycle_counters_close(struct cycle_counters *counters)
{
	vector_for_each(counter, counters) {
		munmap(counter->ring, probe_ring_size());
		close(counter->fd);
	}
	vector_deinit(counters);
}

static void cycle_counters_open(struct cycle_counters *counters)
{
	AUTO(event_list_deinit) struct event_list events = { 0 };
	error_discard(event_list_parse(&events, "cycles"));
	vector_for_each(event, &events) {
		event->attr.sample_period = PROBE_PERIOD;
		event->attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
		AUTO(fd_close) int fd = -1;
		if (error_discard(event_attempt(event, EVENT_THIS_THREAD, &fd)))
			continue;
		void *ring =
			mmap(NULL, probe_ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (ring != MAP_FAILED)
			vector_push(counters, { TAKE_FD(fd), ring });
	}
}

/* Spins until one of them has put a sample in its ring, or plainly none will. */
static bool spin_until_sampled(const struct cycle_counters *counters)
{
	bool sampled = false;
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), spent_ns = 0;
	while (spent_ns < (sampled ? PROBE_MIN_NS : PROBE_MAX_NS)) {
		for (volatile int i = 0; i < 20000; i++)
			;
		vector_for_each(counter, counters)
			sampled |= !!__atomic_load_n(&counter->ring->data_head, __ATOMIC_ACQUIRE);
		spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	}
	return sampled;
}

struct cycles_probe event_probe_cycles(void)
{
	AUTO(cycle_counters_close) struct cycle_counters counters = { 0 };
	cycle_counters_open(&counters);
	if (!counters.count) {
		struct event_access access = event_access_probe();
		return (struct cycles_probe){
			.failure = access.has_pmu ? "the cycle counter cannot be sampled" :
						    event_no_pmu_reason(&access)
		};
	}
	bool sampled = spin_until_sampled(&counters);
	uint64_t cycles = 0, running_ns = 0;
	vector_for_each(counter, &counters) {
		struct {
			uint64_t cycles, running_ns;
		} count;
		if (read(counter->fd, &count, sizeof(count)) == sizeof(count)) {
			cycles += count.cycles;
			running_ns += count.running_ns;
		}
	}
	if (!cycles || !running_ns)
		return (struct cycles_probe){ .failure = "the cycle counter does not run" };
	if (!sampled)
		return (struct cycles_probe){
			.failure = "the PMU's overflow interrupt does not arrive"
		};
	return (struct cycles_probe){ (double)cycles / (double)running_ns };
}

void event_raise_file_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}
