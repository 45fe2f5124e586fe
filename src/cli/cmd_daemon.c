#include <errno.h>
#include <fcntl.h>

#include "cli/background.h"
#include "cli/record_options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "daemon/daemon.h"
#include "output/text/daemon_status.h"

struct arguments {
	struct daemon_options daemon;
	const char *dir;
	bool foreground, json, quiet;
};

#define FIELD(name) offsetof(struct arguments, name)

static struct error *refuse_duration(const char *text, void *field)
{
	return error_usage("a daemon runs until it is shut down; hotwait record takes a duration");
}

static const struct cli_option options[] = {
	{ 0, "dir", "DIR", parse_text, FIELD(dir),
	  "Its folder (default /var/lib/hotwait for root, else ~/.local/state/hotwait)" },
	{ 0, "interval", "SECONDS", parse_seconds, FIELD(daemon.interval_ns),
	  "The length of each recording (default 60, or 10 when pushing)" },
	{ 0, "max-size", "BYTES", parse_positive, FIELD(daemon.size_limit),
	  "Remove the oldest recordings past this size (default 1G)" },
	{ 0, "paused", NULL, parse_flag, FIELD(daemon.paused),
	  "Record only from the next start on" },
	{ 0, "foreground", NULL, parse_flag, FIELD(foreground), "Do not go into the background" },
	{ 0, "json", NULL, parse_flag, FIELD(json), "Print the status as JSON" },
	{ 'q', "quiet", NULL, parse_flag, FIELD(quiet),
	  "Print no status, unless that is the request" },
	{ 0, "duration", "SECONDS", refuse_duration },
	{ 0 },
};

static const struct cli_option push_options[] = {
	{ 0, "push", "URL", parse_text, FIELD(daemon.push.url),
	  "Send each recording to this Pyroscope server" },
	{ 0, "service", "NAME", parse_text, FIELD(daemon.push.service),
	  "Its service name there (default hotwait)" },
	{ 0, "label", "NAME=VALUE", parse_text_repeated, FIELD(daemon.push.labels),
	  "A label beside host and user; may be repeated" },
	{ 0, "tenant", "ID", parse_text, FIELD(daemon.push.tenant), "Sent as X-Scope-OrgID" },
	{ 0, "push-credentials", "FILE", parse_text, FIELD(daemon.push.credentials_file),
	  "Holds USER:PASSWORD or a token (default: $" INGEST_CREDENTIALS_VARIABLE ")" },
	{ 0, "push-ca", "FILE", parse_text, FIELD(daemon.push.ca_file),
	  "Trust these certificates rather than the system's" },
	{ 0, "push-timeout", "SECONDS", parse_seconds, FIELD(daemon.push.timeout_ns),
	  "For each attempt (default 10)" },
	{ 0, "with-arguments", NULL, parse_flag, FIELD(daemon.push.with_arguments),
	  "Push process titles as they are, although they may hold secrets" },
	{ 0, "queue-size", "BYTES", parse_positive, FIELD(daemon.queue_limit),
	  "Drop the oldest unsent recordings past this size (default 100M)" },
	{ 0 },
};

static struct error *request(const struct arguments *arguments, const struct store *store,
			     enum control_verb verb, const char *name)
{
	AUTO(vector_deinit) struct buffer reply = { 0 };
	TRY(daemon_request(store, verb, name, &reply));
	json_auto_t *status = json_loads(buffer_text(&reply), 0, NULL);
	if (status && arguments->json)
		return json_print(stdout, status);
	if (status && (!arguments->quiet || verb == CONTROL_STATUS))
		daemon_status_print(stdout, status);
	return NULL;
}

static struct error *start(struct arguments *arguments, const struct store *store, int *status)
{
	struct capture_options *capture = &arguments->daemon.recording.capture;
	capture->all_cpus |= !capture_watches_others(capture);
	AUTO(fd_close) int ready_fd = -1;
	if (!arguments->foreground)
		TRY(background_fork(&ready_fd, status));
	if (!arguments->foreground && ready_fd < 0) {
		/* Those whom it watches may be gone already, and it with them. */
		if (!*status && !arguments->quiet)
			error_discard(request(arguments, store, CONTROL_STATUS, NULL));
		return NULL;
	}

	AUTO(daemon_release) struct daemon *daemon = NULL;
	TRY(daemon_create(&arguments->daemon, store, &daemon));
	if (ready_fd >= 0) {
		AUTO(fd_close) int log_fd =
			openat(store->fd, STORE_LOG,
			       O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
		background_detach(&ready_fd, log_fd);
	}
	return daemon_run(daemon);
}

/* A command's arguments start zeroed, padding and all. */
static bool has_any_setting(const struct daemon_options *daemon)
{
	const char *bytes = (const char *)daemon;
	return bytes[0] || memcmp(bytes, bytes + 1, sizeof(*daemon) - 1) != 0;
}

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	int verb;
	if (!operands[0])
		return error_usage(
			"say what to do: start, stop, dump, reset, save, status or shutdown");
	TRY(parse_choice(operands[0], control_verbs, &verb));
	if (verb == CONTROL_SAVE && !operands[1])
		return error_usage("save needs a name");
	char **rest = operands + 1 + (verb == CONTROL_SAVE);
	TRY(refuse_operands(rest));
	bool has_settings = has_any_setting(&arguments->daemon);
	TRY(record_options_complete(&arguments->daemon.recording, rest));

	AUTO(mem_free) char *default_dir = store_default_path();
	const char *dir = arguments->dir ?: default_dir;
	AUTO(store_deinit) struct store store = { 0 };
	struct error *err =
		store_init(&store, dir, verb == CONTROL_START || verb == CONTROL_RESET) ?:
			request(arguments, &store, verb, operands[1]);
	if (!err && verb == CONTROL_START && has_settings)
		notify_warn(&terminal_notifier,
			    "a daemon was there already, and keeps the targets and options that it "
			    "had; to change them, shut it down first");
	if (!err || (err->errnum != ESRCH && (store.path || err->errnum != ENOENT)))
		return err;
	error_destroy(err);
	if (verb == CONTROL_START)
		return start(arguments, &store, status);
	return error_advise(error_create("no daemon is running in %s", dir),
			    "start one with hotwait daemon start, or give its --dir");
}

static void deinit(void *context)
{
	struct arguments *arguments = context;
	record_options_deinit(&arguments->daemon.recording);
	text_list_deinit(&arguments->daemon.push.labels);
}

const struct cli_command daemon_command = {
	.name = "daemon",
	.synopsis = "start|stop|dump|reset|save NAME|status|shutdown [OPTIONS]",
	.summary = "Record in the background, for as long as you like",
	.description =
		"start begins, by default with the whole system; a daemon that is already there "
		"resumes with the options that it had. stop pauses. dump completes the open "
		"recording. reset removes what was recorded, and save moves it to DIR/NAME. "
		"shutdown ends the daemon.\n\nAny reading command takes --dir DIR, with --since and "
		"--until.",
	.groups =
		(const struct cli_group[]){
			{ "The daemon", options },
			{ "Pushing", push_options },
			WATCHING_GROUP(struct arguments, daemon.recording),
			SAMPLING_GROUP(struct arguments, daemon.recording),
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "hotwait daemon start -F 99",
			  "Keep the latest gigabyte of the whole system's profile." },
			{ "hotwait report --dir /var/lib/hotwait --since 10m",
			  "Look at the last ten minutes." },
			{ 0 },
		},
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
