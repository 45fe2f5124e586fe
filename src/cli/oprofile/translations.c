/* An option whose words are "" asks for what we always do, or for what makes no difference here. */
#include "cli/oprofile/translations.h"

extern const struct cli_command annotate_command, archive_command, daemon_command, export_command,
	import_command, list_command, opreport_command, record_command, stat_command;

#define SESSION_DIR                               \
	{                                         \
		0, "session-dir=", "", AS_SESSION \
	}
#define VERBOSE                     \
	{                           \
		'V', "verbose?", "" \
	}

static const struct translation opcontrol[] = {
	{ 0, "init", "" },
	{ 0, "setup", "" },
	{ 'e', "event=", "-e %", AS_SETTING },
	{ 0, "vmlinux=", "--vmlinux %", AS_SETTING },
	{ 0, "no-vmlinux", "", AS_SETTING },
	{ 'c', "callgraph=", "" },
	{ 'p', "separate=", "" },
	{ 0, "buffer-size=", "" },
	{ 0, "buffer-watershed=", "" },
	{ 0, "cpu-buffer-size=", "" },
	{ 0, "start-daemon", "start -q --paused", AS_REQUEST },
	{ 's', "start", "start -q", AS_REQUEST },
	{ 'd', "dump", "dump -q", AS_REQUEST_IF_RUNNING },
	{ 't', "stop", "stop -q", AS_REQUEST_IF_RUNNING },
	{ 0, "reset", "reset -q", AS_REQUEST },
	{ 0, "save=", "save % -q", AS_REQUEST },
	{ 0, "status", "status", AS_REQUEST },
	{ 'h', "shutdown", "shutdown", AS_REQUEST_IF_RUNNING },
	{ 0, "deinit", "shutdown", AS_REQUEST_IF_RUNNING },
	SESSION_DIR,
	VERBOSE,
	{ 0 },
};

static const struct translation operf[] = {
	{ 'e', "events=", "-e %" },
	{ 'p', "pid=", "-p %" },
	{ 's', "system-wide", "-a" },
	{ 'k', "vmlinux=", "--vmlinux %" },
	{ 'a', "append", "", AS_APPEND },
	{ 'g', "callgraph", "" },
	{ 't', "separate-thread", "" },
	{ 'c', "separate-cpu", "" },
	{ 'l', "lazy-conversion", "" },
	{ 'd', "session-dir=", "", AS_SESSION },
	VERBOSE,
	{ 0 },
};

static const struct translation ocount[] = {
	{ 'e', "events=", "-e %", AS_COUNTED_EVENTS },
	{ 'p', "process-list=", "-p %" },
	{ 'r', "thread-list=", "-t %" },
	{ 's', "system-wide", "-a" },
	{ 'C', "cpu-list=", "-C %" },
	{ 't', "separate-thread", "--per-thread" },
	{ 'c', "separate-cpu", "-A" },
	{ 'b', "brief-format", "-x ," },
	{ 'i', "time-interval=", "-I %" },
	{ 'f', "output-file=", "-o %" },
	VERBOSE,
	{ 0 },
};

static const struct translation opreport[] = {
	{ 'l', "symbols", "--symbols" },
	{ 'c', "callgraph", "--callgraph" },
	{ 'g', "debug-info", "--debug-info" },
	{ 'f', "long-filenames", "--long-filenames" },
	{ 'n', "no-header", "--no-header" },
	{ 't', "threshold=", "--threshold %" },
	{ 'i', "include-symbols=", "--symbols --symbol %" },
	{ 'o', "output-file=", "-o %" },
	{ 'p', "image-path=", "" },
	{ 'D', "demangle=", "" },
	{ 'm', "merge=", "" },
	SESSION_DIR,
	VERBOSE,
	{ 0 },
};

static const struct translation opannotate[] = {
	{ 's', "source", "--source" },
	{ 'a', "assembly", "--assembly" },
	{ 'o', "output-dir=", "--output-dir %" },
	{ 'd', "search-dirs=", "--source-dir %" },
	{ 'b', "base-dirs=", "" },
	{ 'i', "include-symbols=", "--symbol %" },
	{ 't', "threshold=", "--percent-limit %" },
	{ 'R', "root=", "--symfs %" },
	{ 'D', "demangle=", "" },
	SESSION_DIR,
	VERBOSE,
	{ 0 },
};

static const struct translation opgprof[] = {
	{ 'o', "output-filename=", "-o %" },
	SESSION_DIR,
	VERBOSE,
	{ 0 },
};

static const struct translation oparchive[] = {
	{ 'o', "output-directory=", "-o %/archive.tar.zst", AS_FOLDER },
	{ 'R', "root=", "--symfs %" },
	SESSION_DIR,
	VERBOSE,
	{ 0 },
};

/* A recording reads the same on every machine, so this only copies it. */
static const struct translation opimport[] = {
	{ 'o', "output=", "-o %" }, { 'a', "abi=", "" }, { 'f', "force", "" }, VERBOSE, { 0 },
};

static const struct translation ophelp[] = { { 0 } };

const struct translation specification_tags[] = {
	{ 0, "archive", "-i %/archive.tar.zst" },
	{ 0, "session", "-i @/%" },
	{ 0, "event", "-e %" },
	{ 0, "tgid", "--pid %" },
	{ 0, "tid", "--tid %" },
	{ 0, "cpu", "--cpu %" },
	{ 0 },
};

const struct oprofile_command oprofile_commands[] = {
	{ "opcontrol", &daemon_command, "--dir @ --no-waits", opcontrol },
	{ "operf", &record_command, "--no-waits -o @/current/%", operf, OPERANDS_PROGRAM },
	{ "ocount", &stat_command, "", ocount, OPERANDS_PROGRAM },
	{ "opreport", &opreport_command, "--session-dir @ -i @", opreport, OPERANDS_SPECIFICATION,
	  "--image %" },
	{ "opannotate", &annotate_command, "-i @ --percent-limit 0.5", opannotate,
	  OPERANDS_SPECIFICATION, "--dso %" },
	{ "opgprof", &export_command, "-i @ --format gmon -o gmon.out", opgprof,
	  OPERANDS_SPECIFICATION, "--comm %" },
	{ "oparchive", &archive_command, "-i @", oparchive, OPERANDS_SPECIFICATION, "" },
	{ "opimport", &import_command, "", opimport, OPERANDS_PASSED },
	{ "ophelp", &list_command, "", ophelp, OPERANDS_PASSED },
	{ 0 },
};
