#include "symbol/disassembly.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

#define LISTING_SIZE_MAX ((size_t)256 << 20)
/* Where objdump finds the file, whose own name is then never part of its command line. */
#define INPUT_FD 3
#define INPUT_PATH "/proc/self/fd/3"

static const struct {
	const char *triplet, *machine;
} toolchains[ARCH_COUNT] = {
	[ARCH_X86_64] = { "x86_64-linux-gnu", "i386:x86-64" },
	[ARCH_X86] = { "x86_64-linux-gnu", "i386" },
	[ARCH_ARM64] = { "aarch64-linux-gnu", "aarch64" },
	[ARCH_ARM] = { "arm-linux-gnueabihf", "arm" },
};

void instruction_list_deinit(struct instruction_list *list)
{
	vector_for_each(instruction, list)
		free(instruction->text);
	vector_deinit(list);
}

static void make_arguments(const struct disassembly_request *request, const char *program,
			   struct text_list *arguments)
{
	vector_push(arguments, string_copy(program));
	text_list_split(arguments, "--no-show-raw-insn --demangle --disassemble-zeroes", " ");
	if (request->raw) {
		text_list_split(arguments, "-D -b binary -m", " ");
		vector_push(arguments, string_copy(toolchains[request->arch].machine));
		vector_push(arguments, string_format("--adjust-vma=0x%" PRIx64, request->start));
	} else {
		vector_push(arguments, string_copy("-d"));
	}
	if (request->style && *request->style)
		vector_push(arguments, string_format("-M%s", request->style));
	if (request->thumb)
		vector_push(arguments, string_copy("-Mforce-thumb"));
	vector_push(arguments, string_format("--start-address=0x%" PRIx64, request->start));
	vector_push(arguments, string_format("--stop-address=0x%" PRIx64, request->end));
	vector_push(arguments, string_copy(INPUT_PATH));
	vector_push(arguments, NULL);
}

static struct error *run(char *const *arguments, int input_fd, struct buffer *listing)
{
	AUTO(fd_close) int output_fd = -1;
	TRY(file_create_anonymous(&output_fd));
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, input_fd, INPUT_FD);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	pid_t child;
	int failure = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return error_from_errno(failure, "running %s", arguments[0]);
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	lseek(output_fd, 0, SEEK_SET);
	return fd_read_all(output_fd, LISTING_SIZE_MAX, listing);
}

/* The address in "jne 11a0 <f+0x10>" or "b.ne 0x11a0"; not that of a comment about data. */
static uint64_t target_of(const char *text)
{
	size_t end = strcspn(text, "<#;@/");
	if (text[end] != '<' && strchr(text, ',') && text[0] != 'c' && text[0] != 't')
		return 0;
	while (end && text[end - 1] == ' ')
		end--;
	size_t start = end;
	while (start && text[start - 1] != ' ')
		start--;
	char *stop;
	uint64_t address = strtoull(text + start, &stop, 16);
	return start && stop == text + end ? address : 0;
}

/* "    11a0:\timul   %rdx,%rax" */
static void parse_line(const char *line, struct instruction_list *out)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	if (rest == line || rest[0] != ':' || !isspace((unsigned char)rest[1]))
		return;
	rest += 1 + strspn(rest + 1, " \t");
	int mnemonic = (int)strcspn(rest, " \t");
	const char *operands = rest + mnemonic + strspn(rest + mnemonic, " \t");
	char *text = string_format("%-*.*s%s%s", *operands ? 6 : 0, mnemonic, rest,
				   *operands ? " " : "", operands);
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	vector_push(out, { address, text, target_of(text) });
}

static struct error *disassemble_with(const struct disassembly_request *request,
				      const char *program, struct instruction_list *out)
{
	AUTO(text_list_deinit) struct text_list arguments = { 0 };
	make_arguments(request, program, &arguments);
	AUTO(vector_deinit) struct buffer listing = { 0 };
	TRY(run(arguments.items, request->fd, &listing));

	size_t before = out->count;
	char *rest = buffer_text(&listing);
	for (char *line; (line = strsep(&rest, "\n"));)
		parse_line(line, out);
	return out->count > before ? NULL : error_create("%s gave no instructions", program);
}

struct error *disassemble(const struct disassembly_request *request, struct instruction_list *out)
{
	const char *triplet = toolchains[request->arch].triplet;
	if (!triplet)
		return error_create("the code's architecture is not known");
	if (request->objdump)
		return disassemble_with(request, request->objdump, out);

	AUTO(mem_free) char *cross = string_format("%s-objdump", triplet);
	const char *const programs[] = { cross, "objdump", "llvm-objdump" };
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		if (!error_discard(disassemble_with(request, programs[i], out)))
			return NULL;
	for (char *bar = cross; (bar = strchr(bar, '_'));)
		*bar = '-';
	return error_advise(
		error_create("no objdump here reads %s code", arch_info(request->arch)->name),
		"install binutils-%.*s, or name one with --objdump", (int)strlen(triplet), cross);
}
