#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "event/machine.h"

#include "base/privilege.h"

int event_open_attr(struct perf_event_attr *attr, struct event_place place)
{
	attr->size = sizeof(*attr);
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (place.cgroup ? PERF_FLAG_PID_CGROUP : 0);
	return (int)syscall(SYS_perf_event_open, attr, place.pid, place.cpu, place.group_fd, flags);
}

bool event_is_hardware(const struct event *event)
{
	uint32_t type = event->attr.type;
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

static struct error *needs_paranoid(const struct event_access *access, const char *what, int level)
{
	return error_advise(error_create("%s is not allowed while kernel.perf_event_paranoid is %d",
					 what, access->paranoid),
			    "%s, or: %ssysctl kernel.perf_event_paranoid=%d",
			    PRIVILEGE_REMEDY("PERFMON"), privilege_sudo(), level);
}

static struct error *explain_denial(const struct event *event, struct event_place place,
				    const struct event_access *access)
{
	if (!access->privileged) {
		if (event_is_tracepoint(event) && access->paranoid > -1 &&
		    (event->attr.sample_type & PERF_SAMPLE_RAW))
			return needs_paranoid(access, "reading tracepoint data", -1);
		if ((place.pid == -1 || place.cgroup) && access->paranoid > 0)
			return needs_paranoid(access, "watching whole CPUs", 0);
		if (!event->attr.exclude_kernel && access->paranoid > 1)
			return needs_paranoid(access, "counting in the kernel", 1);
		if (place.pid > 0 && !place.cgroup)
			return error_advise(
				error_create("this user may not watch task %d", place.pid),
				"run as its owner, or %s", PRIVILEGE_REMEDY("PERFMON"));
		return error_advise(error_create("this event needs privilege"), "%s",
				    PRIVILEGE_REMEDY("PERFMON"));
	}
	return error_create("the kernel or a security module denies this event, even to root");
}

static struct error *explain_rejection(const struct event *event, struct event_place place,
				       const struct event_access *access, int errnum)
{
	const struct perf_event_attr *attr = &event->attr;
	if (event->is_uncore && place.pid != -1)
		return error_advise(error_create("it counts for the whole machine, not for a task"),
				    "add -a");
	if (attr->freq && access->max_sample_rate && attr->sample_freq > access->max_sample_rate)
		return error_advise(error_create("the kernel allows at most %" PRIu64
						 " samples a second",
						 access->max_sample_rate),
				    "lower -F, or raise kernel.perf_event_max_sample_rate");
	if (attr->precise_ip)
		return error_advise(error_create("the processor cannot make it this precise"),
				    "use :P for the most that it can");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return error_advise(
			error_create("the processor has no such breakpoint"),
			"use a length of 1, 2, 4 or 8 at an aligned address; x86 has w, rw and x only");
	if (errnum == EINVAL && place.group_fd >= 0 && event_is_hardware(event))
		return error_advise(error_create("it does not fit in the counters with its group"),
				    "make the group smaller");
	if (errnum == EOPNOTSUPP && attr->sample_period)
		return error_advise(error_create("its PMU can count but has no sampling interrupt"),
				    "sample with -e cpu-clock");
	if (event_is_hardware(event) && (errnum != EOPNOTSUPP || !event->fell_back))
		return error_create("this processor does not have this event");
	if (event->fell_back)
		return needs_paranoid(access,
				      "its PMU cannot leave the kernel out, and counting there", 1);
	return error_from_errno(errnum, "the kernel does not support it with these settings");
}

static struct error *explain(const struct event *event, struct event_place place, int errnum)
{
	if (errnum == ESRCH)
		return error_create("there is no task %d", place.pid);
	if (errnum == EMFILE || errnum == ENFILE)
		return error_advise(error_create("too many open files"),
				    "use fewer events, or raise `ulimit -n`");

	struct event_access access = event_access_probe();
	if (event_is_hardware(event) && !access.has_pmu)
		return error_create("%s", event_no_pmu_reason(&access));
	/* The kernel adds its perf controller to version 2 cgroups only along with another. */
	if (errnum == ENOENT && place.cgroup)
		return error_advise(
			error_create("the cgroup has no perf_event controller"),
			"enable any controller first: echo +pids > /sys/fs/cgroup/cgroup.subtree_control");
	TRY(event_access_refusal());

	switch (errnum) {
	case EACCES:
	case EPERM:
		return explain_denial(event, place, &access);
	case ENOENT:
	case EINVAL:
	case EOPNOTSUPP:
		return explain_rejection(event, place, &access, errnum);
	case ENODEV:
		return error_create("CPU %d is offline, or lacks this event", place.cpu);
	case ENOSPC:
		return error_create("the processor has no breakpoint register left");
	case EBUSY:
		return error_create("another program holds its PMU exclusively");
	default:
		return error_from_errno(errnum, "perf_event_open");
	}
}

/* Opens it as precisely as was asked or is possible. */
static int open_precisely(struct event *event, struct event_place place)
{
	if (event->most_precise && event->attr.sample_period)
		event->attr.precise_ip = 3;
	for (;;) {
		int fd = event_open_attr(&event->attr, place);
		if (fd >= 0 || (errno != EINVAL && errno != EOPNOTSUPP))
			return fd;

		/* Some PMUs, and precise events on others, cannot follow a task into a guest. */
		int errnum = errno;
		if (!event->attr.exclude_guest && !event->attr.exclude_host) {
			event->attr.exclude_guest = 1;
			fd = event_open_attr(&event->attr, place);
			if (fd >= 0)
				return fd;
			event->attr.exclude_guest = 0;
		}
		errno = errnum;
		if (!event->most_precise || !event->attr.precise_ip)
			return -1;
		event->attr.precise_ip--;
	}
}

struct error *event_attempt(struct event *event, struct event_place place, int *fd)
{
	struct event tried = *event;
	int opened = open_precisely(&tried, place);
	if (opened < 0 && (errno == EACCES || errno == EPERM)) {
		if (!tried.kernel_required && !tried.attr.exclude_kernel) {
			tried.attr.exclude_kernel = tried.attr.exclude_hv = 1;
			tried.fell_back = true;
		}
		/* The kernel checks this bit by itself, even where its samples are left out. */
		if (tried.attr.exclude_kernel) {
			tried.attr.exclude_callchain_kernel =
				!!(tried.attr.sample_type & PERF_SAMPLE_CALLCHAIN);
			opened = open_precisely(&tried, place);
		}
	}
	if (opened < 0) {
		int errnum = errno;
		struct error *err = explain(&tried, place, errnum);
		err->errnum = errnum;
		return err;
	}
	tried.most_precise = false; /* settled now */
	*event = tried;
	*fd = opened;
	return NULL;
}

struct error *event_open(struct event *event, struct event_place place, int *fd)
{
	struct error *err = event_attempt(event, place, fd);
	return err ? error_wrap(err, "cannot open %s", event->name) : NULL;
}

struct error *event_set_filter(const struct event *event, int fd, const char *filter)
{
	if (!ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter))
		return NULL;
	return error_advise(error_usage("%s does not take the filter '%s'", event->name, filter),
			    "write FIELD == VALUE; `hotwait list %s` shows the fields",
			    event->name);
}
