/* What the timed and the recorded runs share: the two commands, and whose turn it is. */
#ifndef RUN_COMPARE_TURNS_H
#define RUN_COMPARE_TURNS_H

#include "base/random.h"
#include "run/compare/compare.h"
#include "run/session/rerun.h"
#include "run/signals/interrupts.h"

struct turns {
	const struct compare_options *options;
	struct text_list words[SIDE_COUNT]; /* each ends with NULL */
	struct rerun reruns[SIDE_COUNT];
	struct interrupts interrupts;
	struct random random;
	enum side first; /* in the current pair */
	bool ended; /* early: no more runs are to be made */
};

/* Call it before any thread is started. */
struct error *turns_init(struct turns *turns, const struct compare_options *options);
/* Also accepts a zeroed one. */
void turns_deinit(struct turns *turns);

/* The public name (profile/sharing.h) of a line for the shell. The caller frees it. */
char *public_name_of_line(const char *line);

/* The side that makes this run, counting from 0. Call it once for each run, in order. */
enum side turns_side(struct turns *turns, size_t run);
/* Takes note of how a run ended, and returns whether it counts. If not, the turns have ended. */
bool turns_accept(struct turns *turns, enum side side, int exit_status);

/* One stretch of pairs, and when it is to end. */
struct round {
	const char *task; /* for the progress line */
	size_t least, most; /* pairs */
	uint64_t start_ns, deadline_ns;
};

/* Whether to make another pair after `pairs`. */
bool round_goes_on(const struct turns *turns, const struct round *round, size_t pairs,
		   bool is_tight);
/* Whether a change is known as precisely as was asked, or well enough for its size. */
bool turns_is_tight(const struct turns *turns, const struct change *change);

/* These fill in the measures, and the costs of functions. */
struct error *turns_time(struct turns *turns, uint64_t deadline_ns, struct comparison *out);
struct error *turns_record(struct turns *turns, uint64_t deadline_ns, struct comparison *out);

#endif
