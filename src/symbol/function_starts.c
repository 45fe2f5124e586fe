#include "symbol/function_starts.h"

struct search {
	const struct binary *binary;
	struct ranges *starts;
};

static const struct binary_segment *code_at(const struct binary *binary, uint64_t address)
{
	vector_for_each(segment, &binary->segments)
		if (segment->executable && segment->data &&
		    address - segment->address < segment->file_size)
			return segment;
	return NULL;
}

static void add_start(struct search *search, uint64_t address)
{
	const struct binary_segment *segment = code_at(search->binary, address);
	if (segment)
		ranges_add(search->starts, address, segment->address + segment->file_size, 0);
}

/*
 * x86 is not decoded here, so what looks like a call may be part of another instruction. A true
 * target follows a return, a jump, a call that does not return, or padding.
 */
static void add_x86_start(struct search *search, uint64_t address)
{
	const struct binary_segment *segment = code_at(search->binary, address);
	if (!segment || address - segment->address < 6)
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

static void scan_x86(struct search *search, const struct binary_segment *segment)
{
	struct cursor code = cursor_over(segment->data, (size_t)segment->file_size);
	for (size_t at = 2; at + 5 <= code.size; at++) {
		const uint8_t *byte = segment->data + at;
		bool is_call = *byte == 0xe8;
		bool is_lea = (byte[-2] & 0xfb) == 0x48 && byte[-1] == 0x8d && (*byte & 0xc7) == 5;
		if (!is_call && !is_lea)
			continue;
		cursor_seek(&code, at + 1);
		int32_t distance = (int32_t)cursor_u32(&code);
		if (distance)
			add_x86_start(search,
				      segment->address + at + 5 + (uint64_t)(int64_t)distance);
	}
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

void function_starts_find(const struct binary *binary, const struct symbol_table *symbols,
			  struct ranges *out)
{
	struct search search = { binary, out };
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

	/* This also empties all but the last of the ranges that begin at one place. */
	ranges_sort(out);
	for (size_t i = 1; i < out->count; i++)
		out->items[i - 1].end = MIN(out->items[i - 1].end, out->items[i].start);
	ranges_update_reach(out);
}
