#include "run/compare/turns.h"

#include <math.h>

#include "base/clock.h"
#include "profile/sharing.h"

#define DEFAULT_PRECISION_PERCENT 1.0
/* A large change needs no more than its first digit. */
#define PRECISION_OF_CHANGE 0.1
/* An interval from fewer may be tight by luck. */
#define PAIRS_TO_TRUST 10

static bool needs_shell(const char *line)
{
	size_t start = strspn(line, " \t");
	return strpbrk(line, "|&;<>()$`\\\"'*?[]{}#~!\n") ||
	       memchr(line + start, '=', strcspn(line + start, " \t"));
}

char *public_name_of_line(const char *line)
{
	AUTO(text_list_deinit) struct text_list words = { 0 };
	text_list_split(&words, line, " \t");
	vector_push(&words, NULL);
	return needs_shell(words.items[0]) ? string_copy("sh") :
					     public_name_of_command(words.items);
}

/* Where either needs a shell both get one, so that its start-up is no part of the difference. */
static void split_commands(struct turns *turns)
{
	const char *const *lines = turns->options->commands;
	bool by_shell = needs_shell(lines[SIDE_OLD]) || needs_shell(lines[SIDE_NEW]);
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		struct text_list *words = &turns->words[side];
		text_list_split(words, by_shell ? "/bin/sh -c" : lines[side], " \t");
		if (by_shell)
			vector_push(words, string_copy(lines[side]));
		vector_push(words, NULL);
	}
}

struct error *turns_init(struct turns *turns, const struct compare_options *options)
{
	*turns = (struct turns){ .options = options, .random = { clock_now_ns() } };
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		const char *line = options->commands[side];
		if (!line[strspn(line, " \t\n")])
			return error_usage("the %s command is empty", side ? "second" : "first");
		/* What there is to say about standard input is said once. */
		TRY(rerun_init(&turns->reruns[side], side ? NULL : options->capture.notifier));
	}
	split_commands(turns);
	return interrupts_init(&turns->interrupts);
}

void turns_deinit(struct turns *turns)
{
	interrupts_deinit(&turns->interrupts);
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		text_list_deinit(&turns->words[side]);
		rerun_deinit(&turns->reruns[side]);
	}
}

/* ABBA or BAAB, by chance: neither going first nor a steady drift nor a rhythm favours a side. */
enum side turns_side(struct turns *turns, size_t run)
{
	if (run % 4 == 0)
		turns->first = random_below(&turns->random, SIDE_COUNT);
	return run % 4 == 1 || run % 4 == 2 ? !turns->first : turns->first;
}

bool turns_accept(struct turns *turns, enum side side, int exit_status)
{
	turns->ended |= turns->interrupts.signal != 0;
	struct error *err = turns->ended ? NULL : rerun_end(&turns->reruns[side], exit_status);
	if (err) {
		notify_error(turns->options->capture.notifier,
			     error_wrap(err, "%s", turns->options->commands[side]));
		turns->ended = true;
	}
	return !turns->ended;
}

bool round_goes_on(const struct turns *turns, const struct round *round, size_t pairs,
		   bool is_tight)
{
	const struct compare_options *options = turns->options;
	uint64_t taken_ns = clock_now_ns() - round->start_ns;
	uint64_t allowed_ns = elapsed_ns(round->start_ns, round->deadline_ns);
	bool goes_on = !turns->ended;
	if (options->runs)
		goes_on &= pairs < options->runs;
	else if (pairs >= round->least)
		goes_on &= pairs < round->most && taken_ns + taken_ns / pairs < allowed_ns &&
			   !(is_tight && pairs >= PAIRS_TO_TRUST);

	uint64_t per_mille =
		options->runs ? 1000 * pairs / options->runs : 1000 * taken_ns / MAX(allowed_ns, 1);
	notify_progress(options->capture.notifier, round->task,
			goes_on ? MIN(per_mille, 999) : 1000, 1000);
	return goes_on;
}

bool turns_is_tight(const struct turns *turns, const struct change *change)
{
	double asked = turns->options->precision_percent;
	if (asked > 0)
		return change->margin <= asked / 100 * change->value[SIDE_OLD];
	return change->margin <= fmax(DEFAULT_PRECISION_PERCENT / 100 * change->value[SIDE_OLD],
				      PRECISION_OF_CHANGE * fabs(change_difference(change)));
}
