#include "record/jit_advice.h"

#include <fnmatch.h>

#include "base/buffer.h"
#include "base/file.h"

#define STACKS_MIN 20
#define PERCENT_MIN 5

static const struct {
	const char *files[4]; /* patterns for a binary that gives it away */
	const char *advice;
} advised[RUNTIME_COUNT] = {
	[RUNTIME_OTHER] = { { NULL },
			    "Generated code has no names. Have its runtime write a perf map "
			    "(/tmp/perf-PID.map) or a jitdump file." },
	[RUNTIME_NODE] = { { "node", "nodejs", "libnode.so*" },
			   "JavaScript functions have no names. Run node with --perf-basic-prof "
			   "--interpreted-frames-native-stack (--perf-prof also gives lines)." },
	[RUNTIME_JVM] = { { "libjvm.so" },
			  "Java methods have no names. Run java with -XX:+UnlockDiagnosticVMOptions "
			  "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer; for a JVM that keeps "
			  "running, call jcmd PID Compiler.perfmap before the recording ends." },
	[RUNTIME_PYTHON] = { { "*python3.1[2-9]*", "*python3.[2-9][0-9]*" },
			     "Python functions do not show, only the interpreter's. Run python with "
			     "-X perf, or set PYTHONPERFSUPPORT=1." },
	[RUNTIME_DOTNET] = { { "libcoreclr.so" },
			     ".NET methods have no names. Set DOTNET_PerfMapEnabled=1." },
	[RUNTIME_RUBY] = { { "ruby", "libruby*" },
			   "Ruby methods have no names. Run ruby with --yjit-perf." },
};

static enum advised_runtime runtime_of(const struct process *process)
{
	vector_for_each(mapping, &process->space.mappings) {
		const char *name = path_base_name(mapping->object->path);
		for (enum advised_runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++)
			for (const char *const *pattern = advised[runtime].files; *pattern;
			     pattern++)
				if (!fnmatch(*pattern, name, 0))
					return runtime;
	}
	return RUNTIME_OTHER;
}

void jit_advice_add(struct jit_advice *advice, const struct process *process, bool had_names,
		    uint64_t unnamed)
{
	uint64_t stacks = process->jit.stack_count;
	advice->all += stacks;
	if (had_names || !stacks)
		return;
	/* Python generates no code until it is asked for names. */
	enum advised_runtime runtime = runtime_of(process);
	advice->unnamed[runtime] += runtime == RUNTIME_PYTHON ? stacks : MIN(unnamed, stacks);
}

void jit_advice_write(const struct jit_advice *advice, struct profile_writer *writer)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	for (enum advised_runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		uint64_t stacks = advice->unnamed[runtime];
		if (stacks >= STACKS_MIN && stacks * 100 >= advice->all * PERCENT_MIN)
			buffer_printf(&text, "%s%s", text.count ? " " : "",
				      advised[runtime].advice);
	}
	if (text.count)
		profile_add_note(writer, "jit-unnamed", buffer_text(&text));
}
