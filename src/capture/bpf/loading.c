#include "capture/bpf/loading.h"

#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_capability(const struct __user_cap_data_struct *sets, unsigned int capability)
{
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void configure_libbpf(void)
{
	if (!getenv("HOTWAIT_BPF_DEBUG"))
		libbpf_set_print(NULL);
	/*
	 * On an old kernel libbpf's first load raises this limit, which the target would inherit.
	 */
	struct rlimit locked;
	getrlimit(RLIMIT_MEMLOCK, &locked);
	libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SOCKET_FILTER, NULL);
	setrlimit(RLIMIT_MEMLOCK, &locked);
}

struct error *loading_prepare(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capget, &header, sets) == 0 && !has_capability(sets, CAP_SYS_ADMIN) &&
	    !(has_capability(sets, CAP_BPF) && has_capability(sets, CAP_PERFMON)))
		return error_advise(
			error_create("BPF needs CAP_BPF and CAP_PERFMON"), "%s",
			geteuid() ? "run hotwait with sudo" :
				    "grant both (in a container: --cap-add BPF --cap-add PERFMON)");
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, configure_libbpf);
	return NULL;
}
