#include "annotate/instructions.h"

#include "base/file.h"
#include "base/search.h"
#include "symbol/disassembly.h"
#include "symbol/open.h"
#include "symbol/symbolizer.h"

/* Where an object's code comes from: a binary, or else the recording itself. */
struct code_source {
	const struct profile *profile;
	const struct profile_object *object;
	const struct annotate_options *options;
	int fd;
	struct binary *binary;
	struct symbolizer *symbolizer;
};

static void code_source_deinit(struct code_source *source)
{
	symbolizer_destroy(source->symbolizer);
	binary_destroy(source->binary);
	fd_close(&source->fd);
}

static struct error *open_code(struct code_source *source)
{
	const struct annotate_options *options = source->options;
	const char *path = profile_string(source->profile, source->object->path);
	if (source->object->kind == OBJECT_FILE) {
		TRY(find_binary(&options->search, source->profile, source->object, &source->fd,
				&source->binary));
	} else if (source->object->kind == OBJECT_KERNEL && options->vmlinux) {
		TRY(open_in_root(-1, path = options->vmlinux, &source->fd));
		TRY(binary_open(source->fd, path, &source->binary));
	} else if (source->object->kind == OBJECT_KERNEL) {
		return error_advise(error_create("the kernel's code is not in the recording"),
				    "give its image with --vmlinux");
	} else {
		return NULL;
	}
	struct debug_search search = { .path = path,
				       .symfs = options->search.symfs,
				       .root_fd = -1 };
	source->symbolizer = symbolizer_create(source->binary, &search);
	return NULL;
}

/* A file of just the function's bytes, from the code that the recording holds. */
static struct error *extract_code(const struct code_source *source,
				  const struct profile_function *function, int *fd,
				  uint64_t *address)
{
	vector_for_each(code, &source->profile->code) {
		uint64_t skip = function->offset - code->offset;
		if (code->object != function->object || skip >= code->size)
			continue;
		*address = code->address + skip;
		TRY(file_create_anonymous(fd));
		return fd_write_all(*fd, code->bytes + skip,
				    (size_t)MIN(function->size, code->size - skip));
	}
	return error_create("the recording does not hold the code of %s",
			    profile_string(source->profile, source->object->name));
}

/* Gives the address at which the listing starts. */
static struct error *list_function(const struct code_source *source,
				   const struct profile_function *function,
				   struct instruction_list *list, uint64_t *start)
{
	const struct profile_object *object = source->object;
	struct disassembly_request request = { .objdump = source->options->objdump,
					       .style = source->options->style,
					       .arch = object->arch ?:
								      source->profile->recording.arch,
					       .fd = source->fd,
					       .raw = !source->binary,
					       .start = function->address };
	AUTO(fd_close) int raw_fd = -1;
	const char *name = profile_string(source->profile, function->name);
	if (request.raw) {
		TRY(extract_code(source, function, &raw_fd, &request.start));
		request.fd = raw_fd;
	} else if (object->kind == OBJECT_KERNEL &&
		   !symbolizer_find(source->symbolizer, name, &request.start)) {
		return error_create("%s has no function %s", source->binary->name, name);
	}
	/*
	 * Only a symbol table says which ARM code is Thumb. Distributions build nearly all as such.
	 */
	struct binary_bytes symbols;
	request.thumb = request.arch == ARCH_ARM && source->binary &&
			!binary_section(source->binary, ".symtab", &symbols);
	request.end = request.start + function->size;
	*start = request.start;
	return disassemble(&request, list);
}

static const char *keep(struct annotation *annotation, const char *text)
{
	return *text ? string_text(&annotation->strings,
				   string_intern(&annotation->strings, text)) :
		       NULL;
}

static void add_instruction(struct annotation *annotation, const struct code_source *source,
			    struct instruction *instruction)
{
	struct annotated_instruction *added =
		vector_push(&annotation->instructions, { .address = instruction->address,
							 .text = TAKE(instruction->text),
							 .target = instruction->target });
	struct resolved_code code;
	if (!source->symbolizer ||
	    !symbolizer_resolve(source->symbolizer, added->address, RESOLVE_LINES, &code))
		return;
	const struct source_level *level = &code.levels[code.level_count - 1];
	added->path = keep(annotation, level->file);
	added->line = level->line;
	added->inlined = code.level_count > 1 ? keep(annotation, level->name) : NULL;
}

static uint32_t function_of(const struct profile *profile, uint32_t frame_index)
{
	const struct profile_frame *frame = &profile->frames.items[frame_index];
	return frame->location_count ? profile->locations.items[frame->first_location].function : 0;
}

/* The last of `count` instructions that starts at or before `address`, or NULL. */
static struct annotated_instruction *instruction_at(struct annotated_instruction *first,
						    size_t count, uint64_t address)
{
	size_t after = COUNT_LEADING(i, count, first[i].address <= address);
	return after ? &first[after - 1] : NULL;
}

static struct error *add_function(struct annotation *annotation, const struct code_source *source,
				  uint32_t index, const struct frame_costs *costs)
{
	const struct profile *profile = source->profile;
	const struct profile_function *function = &profile->functions.items[index];
	if (!function->size)
		return error_create("the recording does not say where this code lies");
	AUTO(instruction_list_deinit) struct instruction_list list = { 0 };
	uint64_t start = 0;
	TRY(list_function(source, function, &list, &start));
	vector_for_each(instruction, &list)
		add_instruction(annotation, source, instruction);

	struct annotated_instruction *first =
		vector_last(&annotation->instructions) + 1 - list.count;
	vector_for_each(cost, costs) {
		const struct profile_frame *frame = &profile->frames.items[cost->frame];
		uint64_t address = start + frame->offset - function->offset - frame->is_return;
		struct annotated_instruction *hit = instruction_at(first, list.count, address);
		if (hit && function_of(profile, cost->frame) == index)
			annotated_cost_add(&hit->cost, cost->cost);
	}
	return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct annotated_instruction *a = left, *b = right;
	return COMPARE(a->address, b->address);
}

static void link_jumps(struct annotation *annotation)
{
	vector_sort(&annotation->instructions, compare_addresses);
	vector_for_each(jump, &annotation->instructions) {
		struct annotated_instruction *target =
			instruction_at(annotation->instructions.items,
				       annotation->instructions.count, jump->target);
		if (target && jump->target && target->address == jump->target)
			target->is_target = true;
		else
			jump->target = 0;
	}
}

struct error *instructions_add(struct annotation *annotation, const struct profile *profile,
			       const struct frame_costs *costs,
			       const struct annotate_options *options, uid_t *author)
{
	uint32_t object = profile->frames.items[costs->items[0].frame].object;
	if (profile->objects.items[object].kind == OBJECT_LANGUAGE)
		return error_create("a runtime executes this function; --frames native shows the "
				    "machine code that ran");
	AUTO(code_source_deinit) struct code_source source = { profile,
							       &profile->objects.items[object],
							       options, -1 };
	TRY(open_code(&source));
	/* A recording that is not believed about the author is not believed about the binary. */
	if (source.binary && *author != USER_UNKNOWN)
		*author = file_author(source.fd, source.binary->name);

	/* A function may come in parts: its cold half, its clones, the callers that inlined it. */
	AUTO(index_map_deinit) struct index_map done = { 0 };
	struct error *err = NULL;
	vector_for_each(cost, costs) {
		bool added;
		index_map_insert(&done, function_of(profile, cost->frame), &added);
		if (added && !err)
			err = add_function(annotation, &source, function_of(profile, cost->frame),
					   costs);
	}
	link_jumps(annotation);
	return err;
}
