#include "symbol/function_starts.h"

struct search {
	const struct binary *binary;
	uint64_t
		*starts; /* a bit for each byte of the file: most functions are called many times */
};

static const struct binary_segment *code_at(const struct binary *binary, uint64_t address)
{
	vector_for_each(segment, &binary->segments)
		if (segment->executable && segment->data &&
		    address - segment->address < segment->file_size)
			return segment;
	return NULL;
}

static size_t bit_of(const struct search *search, const struct binary_segment *segment,
		     uint64_t address)
{
	return (size_t)(segment->data - search->binary->image->file.data + address -
			segment->address);
}

static bool is_start(const struct search *search, size_t bit)
{
	return search->starts[bit / 64] >> bit % 64 & 1;
}

static void add_start(struct search *search, uint64_t address)
{
	const struct binary_segment *segment = code_at(search->binary, address);
	if (!segment)
		return;
	size_t bit = bit_of(search, segment, address);
	search->starts[bit / 64] |= UINT64_C(1) << bit % 64;
}

/*
 * x86 is not decoded here, so what looks like a call may be part of another instruction. A true
 * target follows a return, a jump, a call that does not return, or padding.
 */
static void add_x86_start(struct search *search, uint64_t address)
{
	const struct binary_segment *segment = code_at(search->binary, address);
	if (!segment || address - segment->address < 6 ||
	    is_start(search, bit_of(search, segment, address)))
		return;
	const uint8_t *at = segment->data + (address - segment->address);
	bool returns = at[-1] == 0xc3 || (at[-2] == 0x0f && at[-1] == 0x0b) || at[-1] == 0xf4;
	bool jumps = at[-2] == 0xeb || at[-5] == 0xe9 || at[-5] == 0xe8 ||
		     (at[-2] == 0xff && (at[-1] & 0x38) == 0x20) ||
		     (at[-3] == 0xff && (at[-2] & 0xf8) == 0x60);
	bool padded = at[-1] == 0x90 || at[-1] == 0xcc || (at[-1] == 0 && address % 16 == 0);
	if (returns || jumps || padded)
		add_start(search, address);
}

/* The four bytes after `last` are the distance to a target. */
static void add_x86_target(struct search *search, const struct binary_segment *segment,
			   const uint8_t *last)
{
	struct cursor operand = cursor_over(last + 1, 4);
	int32_t distance = (int32_t)cursor_u32(&operand);
	uint64_t next = segment->address + (uint64_t)(last - segment->data) + 5;
	if (distance)
		add_x86_start(search, next + (uint64_t)(int64_t)distance);
}

static void scan_x86(struct search *search, const struct binary_segment *segment)
{
	enum { CALL = 0xe8, LEA = 0x8d };
	if (segment->file_size < 7)
		return;
	const uint8_t *code = segment->data, *end = code + segment->file_size - 4;
	for (const uint8_t *at = code + 2; (at = memchr(at, CALL, (size_t)(end - at))); at++)
		add_x86_target(search, segment, at);
	for (const uint8_t *at = code + 1; (at = memchr(at, LEA, (size_t)(end - 1 - at))); at++)
		if ((at[-1] & 0xfb) == 0x48 && (at[1] & 0xc7) == 5)
			add_x86_target(search, segment, at + 1);
}

static uint64_t sign_extend(uint64_t value, unsigned int bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);
	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* BL, in A64 and in A32. */
static void scan_arm(struct search *search, const struct binary_segment *segment, bool is_64)
{
	struct cursor code = cursor_over(segment->data, (size_t)segment->file_size);
	while (cursor_left(&code) >= 4) {
		uint64_t address = segment->address + code.pos;
		uint32_t word = cursor_u32(&code);
		if (is_64 && word >> 26 == 0x25)
			add_start(search, address + 4 * sign_extend(word, 26));
		else if (!is_64 && word >> 24 == 0xeb)
			add_start(search, address + 8 + 4 * sign_extend(word, 24));
	}
}

/* BL in Thumb-2, within 4 MiB: both of its J bits are then set. */
static void scan_thumb(struct search *search, const struct binary_segment *segment)
{
	struct cursor code = cursor_over(segment->data, (size_t)segment->file_size);
	for (uint32_t high = 0; cursor_left(&code) >= 2;) {
		uint32_t low = cursor_u16(&code);
		if (high >> 11 == 0x1e && low >> 11 == 0x1f)
			add_start(
				search,
				segment->address + code.pos +
					2 * sign_extend((high & 0x7ff) << 11 | (low & 0x7ff), 22));
		high = low;
	}
}

/* A pointer to a function among the variables has a relocation that names no symbol. */
static void scan_relocations(struct search *search)
{
	const struct binary *binary = search->binary;
	struct cursor c = elf_section_cursor(binary, elf_section_named(binary, ".rela.dyn"));
	while (binary->word_size == 8 && cursor_left(&c) >= sizeof(Elf64_Rela)) {
		cursor_u64(&c); /* where the pointer is */
		uint64_t info = cursor_u64(&c), addend = cursor_u64(&c);
		if (info == R_X86_64_RELATIVE || info == R_AARCH64_RELATIVE)
			add_start(search, addend);
	}
}

/* Each function runs to the next, or to the end of the segment. */
static void list_starts(const struct search *search, const struct binary_segment *segment,
			struct ranges *out)
{
	size_t first = bit_of(search, segment, segment->address),
	       end = first + (size_t)segment->file_size;
	size_t before = out->count;
	for (size_t word = first / 64; word * 64 < end; word++) {
		for (uint64_t bits = search->starts[word]; bits; bits &= bits - 1) {
			size_t bit = word * 64 + (size_t)__builtin_ctzll(bits);
			if (bit < first || bit >= end)
				continue;
			uint64_t address = segment->address + (bit - first);
			if (out->count > before)
				vector_last(out)->end = address;
			ranges_add(out, address, segment->address + segment->file_size, 0);
		}
	}
}

void function_starts_find(const struct binary *binary, const struct symbol_table *symbols,
			  struct ranges *out)
{
	AUTO(mem_free) uint64_t *starts =
		mem_alloc(binary->image->file.size / 64 + 1, sizeof(*starts));
	struct search search = { binary, starts };
	vector_for_each(symbol, &symbols->ranges) {
		add_start(&search, symbol->start);
		add_start(&search, symbol->end);
	}
	scan_relocations(&search);
	vector_for_each(segment, &binary->segments) {
		if (!segment->executable || !segment->data)
			continue;
		if (binary->arch == ARCH_X86_64 || binary->arch == ARCH_X86)
			scan_x86(&search, segment);
		if (binary->arch == ARCH_ARM64 || binary->arch == ARCH_ARM)
			scan_arm(&search, segment, binary->arch == ARCH_ARM64);
		if (binary->arch == ARCH_ARM)
			scan_thumb(&search, segment);
	}
	vector_for_each(segment, &binary->segments)
		if (segment->executable && segment->data)
			list_starts(&search, segment, out);
	ranges_sort(out);
}
