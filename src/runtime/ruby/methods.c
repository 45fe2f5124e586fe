#include "runtime/ruby/methods.h"

#include "base/text.h"

#define CODE_WORDS_MAX (1 << 22)

enum {
	ISEQ_BODY = 16,
	BODY_CODE_WORDS = 4, /* rb_iseq_constant_body */
	BODY_CODE = 8,
	BODY_PATH = 64,
	BODY_METHOD_LABEL = 72,
	BODY_LABEL = 80,
	BODY_FIRST_LINE = 88,
	LINES_COUNT = 16, /* its insns_info, which begins with the array */
	LINES_STARTS = 24,
	LINE_SIZE = 12,
	VARIABLES_METHOD = 8, /* vm_svar */
	METHOD_DEFINITION = 16, /* rb_callable_method_entry_t */
	METHOD_OWNER = 32,
	DEFINITION_CODE = 8, /* an iseq, or a C function */
	DEFINITION_NAME = 32,
};

/*
 * The table of starts counts the lines that begin up to each word of code: see Ruby's iseq.c. The
 * first words have a count of 7 bits each. Then each block has the count before it, those before
 * its eighths in 9 bits each, and a bit for every word.
 */
enum { DIRECT_WORDS = 54, DIRECT_SIZE = 48, BLOCK_WORDS = 512, BLOCK_SIZE = 80 };

void ruby_methods_deinit(struct ruby_methods *methods)
{
	map_for_each(ruby_iseq_map, entry, &methods->iseqs) {
		vector_deinit(&entry->value.lines);
		vector_deinit(&entry->value.starts);
	}
	ruby_iseq_map_deinit(&methods->iseqs);
	ruby_c_method_map_deinit(&methods->c_methods);
	methods->kept_bytes = 0;
}

static uint64_t word_in(const struct buffer *bytes, uint64_t offset)
{
	struct cursor c = cursor_over(bytes->items, bytes->count);
	cursor_seek(&c, offset);
	return cursor_u64(&c);
}

static uint64_t lines_begun(const struct buffer *starts, uint64_t word)
{
	if (word < DIRECT_WORDS)
		return word_in(starts, word / 9 * 8) >> word % 9 * 7 & 0x7f;
	uint64_t block = DIRECT_SIZE + (word - DIRECT_WORDS) / BLOCK_WORDS * BLOCK_SIZE;
	uint64_t bit = (word - DIRECT_WORDS) % BLOCK_WORDS, eighth = bit / 64;
	return (uint32_t)word_in(starts, block) +
	       (eighth ? word_in(starts, block + 8) >> (eighth - 1) * 9 & 0x1ff : 0) +
	       (uint64_t)__builtin_popcountll(word_in(starts, block + 16 + 8 * eighth)
					      << (63 - bit % 64));
}

uint32_t ruby_iseq_line(const struct ruby_iseq *iseq, uint64_t pc)
{
	uint64_t word = (pc - iseq->code) / 8;
	if (word > iseq->code_words)
		return 0;
	/* The pc is past the instruction that runs. */
	uint64_t count = iseq->lines.count == LINE_SIZE ?
				 1 :
				 lines_begun(&iseq->starts, word ? word - 1 : 0);
	int32_t line = count ? (int32_t)word_in(&iseq->lines, (count - 1) * LINE_SIZE) : 0;
	return (uint32_t)MAX(line, 0);
}

static void read_bytes(struct ruby_methods *methods, uint64_t pointer, size_t size,
		       struct buffer *out)
{
	vector_reserve(out, size);
	uint64_t address = ruby_word(&methods->heap, pointer);
	out->count = runtime_read(methods->heap.process, address, size, out->items) ? size : 0;
	methods->kept_bytes += size;
}

static void read_lines(struct ruby_methods *methods, uint64_t body, struct ruby_iseq *iseq)
{
	uint64_t info = body + methods->heap.offsets->body_lines;
	uint32_t count = (uint32_t)ruby_word(&methods->heap, info + LINES_COUNT);
	size_t words = iseq->code_words;
	size_t size = words < DIRECT_WORDS ?
			      (words + 8) / 9 * 8 :
			      DIRECT_SIZE + (words - DIRECT_WORDS + BLOCK_WORDS - 1) / BLOCK_WORDS *
						    BLOCK_SIZE;
	read_bytes(methods, info, MIN(count, words) * LINE_SIZE, &iseq->lines);
	read_bytes(methods, info + LINES_STARTS, size, &iseq->starts);
}

/* The entry of the method with that label, or 0. A frame that uses $~ or $_ has it within those. */
static uint64_t method_entry(const struct ruby_heap *heap, uint64_t entry, uint64_t label)
{
	if (ruby_is(heap, entry, RUBY_SPECIAL_VARIABLES))
		entry = ruby_word(heap, entry + VARIABLES_METHOD);
	if (!ruby_is(heap, entry, RUBY_METHOD))
		return 0;
	uint64_t iseq =
		ruby_word(heap, ruby_word(heap, entry + METHOD_DEFINITION) + DEFINITION_CODE);
	return ruby_word(heap, ruby_word(heap, iseq + ISEQ_BODY) + BODY_METHOD_LABEL) == label ?
		       entry :
		       0;
}

/* "block in persist" becomes "block in Store#persist". */
static void name_iseq(struct ruby_heap *heap, uint64_t body, uint64_t entry, struct ruby_iseq *iseq)
{
	uint64_t path = ruby_word(heap, body + BODY_PATH);
	uint64_t method_label = ruby_word(heap, body + BODY_METHOD_LABEL);
	/* An array has the path as it was given, and then the real one, if there is one. */
	AUTO(mem_free) char *file =
		ruby_read_string(heap, path)				       ?:
			ruby_read_string(heap, ruby_array_item(heap, path, 1)) ?:
			ruby_read_string(heap, ruby_array_item(heap, path, 0));
	AUTO(mem_free) char *label = ruby_read_string(heap, ruby_word(heap, body + BODY_LABEL));
	AUTO(mem_free) char *method = ruby_read_string(heap, method_label);
	entry = method_entry(heap, entry, method_label);
	AUTO(mem_free) char *owner =
		entry ? ruby_read_owner(heap, ruby_word(heap, entry + METHOD_OWNER)) : NULL;
	int32_t line = (int32_t)ruby_word(heap, body + BODY_FIRST_LINE);
	if (!ruby_is_at_least(heap->offsets, 3, 2))
		line /= 2; /* a Fixnum */
	iseq->function = 0;
	/* If the process ended meanwhile, a class that could not be read would pass for none. */
	if (!file || !label || !method || ruby_word(heap, body + BODY_PATH) != path)
		return;
	iseq->is_final = entry || *method == '<';
	AUTO(mem_free) char *name =
		owner && text_ends_with(label, method) ?
			string_format("%.*s%s%s", (int)(strlen(label) - strlen(method)), label,
				      owner, method) :
			TAKE(label);
	iseq->function = runtime_intern_function(heap->process, name, file, (uint32_t)MAX(line, 0));
}

static bool runs(const struct ruby_iseq *iseq, uint64_t pc)
{
	/* YJIT may not have stored it yet. */
	return !pc || pc - iseq->code <= (uint64_t)iseq->code_words * 8;
}

const struct ruby_iseq *ruby_iseq_of(struct ruby_methods *methods,
				     const struct ruby_frame_reading *frame)
{
	struct ruby_heap *heap = &methods->heap;
	struct ruby_iseq *known = ruby_iseq_map_find(&methods->iseqs, frame->iseq);
	bool is_known = known && witness_holds(heap->process, &known->witness, methods->now_ns) &&
			runs(known, frame->pc);
	if (is_known && known->is_final)
		return known;
	if (!ruby_is(heap, frame->iseq, RUBY_ISEQ))
		return is_known ? known : NULL;

	uint64_t body = ruby_word(heap, frame->iseq + ISEQ_BODY);
	struct ruby_iseq iseq = {
		.witness = witness_at(heap->process, body + BODY_LABEL, methods->now_ns),
		.code = ruby_word(heap, body + BODY_CODE),
		.code_words = (uint32_t)ruby_word(heap, body + BODY_CODE_WORDS),
	};
	if (iseq.code_words <= CODE_WORDS_MAX)
		name_iseq(heap, body, frame->method, &iseq);
	if (!iseq.function)
		return NULL;
	read_lines(methods, body, &iseq);
	known = ruby_iseq_map_insert(&methods->iseqs, frame->iseq, NULL);
	vector_deinit(&known->lines);
	vector_deinit(&known->starts);
	*known = iseq;
	methods->kept_bytes += sizeof(iseq);
	return runs(known, frame->pc) ? known : NULL;
}

const struct ruby_c_method *ruby_c_method_of(struct ruby_methods *methods, uint64_t entry)
{
	struct ruby_heap *heap = &methods->heap;
	struct ruby_c_method *known = ruby_c_method_map_find(&methods->c_methods, entry);
	if (known && witness_holds(heap->process, &known->witness, methods->now_ns))
		return known;
	if (!ruby_is(heap, entry, RUBY_METHOD))
		return NULL;
	struct ruby_c_method method = { witness_at(heap->process, entry + METHOD_DEFINITION,
						   methods->now_ns) };
	uint64_t definition = method.witness.value;
	AUTO(mem_free) char *owner = ruby_read_owner(heap, ruby_word(heap, entry + METHOD_OWNER));
	AUTO(mem_free) char *plain =
		ruby_read_symbol(heap, ruby_word(heap, definition + DEFINITION_NAME));
	method.code = ruby_word(heap, definition + DEFINITION_CODE);
	if (!plain || !method.code)
		return NULL;
	AUTO(mem_free) char *name = string_format("%s%s", owner ?: "", plain);
	method.function = runtime_intern_function(heap->process, name, "", 0);
	methods->kept_bytes += sizeof(method);
	known = ruby_c_method_map_insert(&methods->c_methods, entry, NULL);
	*known = method;
	return known;
}
