#include "run/interrupts.h"

#include <errno.h>
#include <sys/signalfd.h>

#include "base/clock.h"

/* Two signals closer together than the first are one: timeout(1) sends to us and to our group. */
#define ECHO_NS (100 * NS_PER_MS)
#define INSISTENCE_NS (2 * NS_PER_S)

struct error *interrupts_init(struct interrupts *interrupts)
{
	static const int stopping[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	*interrupts = (struct interrupts){ 0 };
	target_origin_save(&interrupts->origin);

	sigset_t taken;
	sigemptyset(&taken);
	for (size_t i = 0; i < ARRAY_SIZE(stopping); i++)
		/* Under nohup, a hang-up must end neither us nor the target. */
		if (stopping[i] != SIGHUP || !sigismember(&interrupts->origin.ignored, SIGHUP))
			sigaddset(&taken, stopping[i]);
	int fd = signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "watching for signals");
	interrupts->fd = fd;
	sigprocmask(SIG_BLOCK, &taken, NULL);
	return NULL;
}

void interrupts_deinit(struct interrupts *interrupts)
{
	if (interrupts->fd <= 0)
		return;
	interrupts_take(interrupts, NULL);
	fd_close(&interrupts->fd);
	sigprocmask(SIG_SETMASK, &interrupts->origin.blocked, NULL);
}

bool interrupts_take(struct interrupts *interrupts, const struct target *target)
{
	bool stop = false;
	struct signalfd_siginfo info;
	while (read(interrupts->fd, &info, sizeof(info)) == sizeof(info)) {
		uint64_t since_last_ns = clock_now_ns() - interrupts->signal_ns;
		if (target && interrupts->signal && since_last_ns < ECHO_NS)
			continue;
		stop |= !target || (interrupts->signal && since_last_ns < INSISTENCE_NS);
		interrupts->signal = (int)info.ssi_signo;
		interrupts->signal_ns = clock_now_ns();
		/* The terminal signals the whole process group, which the target is in. */
		if (target && info.ssi_code != SI_KERNEL &&
		    info.ssi_pid != (uint32_t)target_pid(target))
			target_signal(target, interrupts->signal);
	}
	return stop;
}
