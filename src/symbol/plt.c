/*
 * Linkers differ in the size and order of their stubs, and in how many sections they spread them
 * over. What they share is that each stub jumps through one slot of the global offset table, and
 * that a relocation names the slot. So we decode the jumps.
 */
#include "symbol/plt.h"

#include "base/map.h"
#include "base/text.h"

/* What a slot of the global offset table is for. */
DEFINE_MAP(slot_map, uint64_t, struct plt_stub);

struct relocation {
	uint64_t slot, addend;
	uint32_t symbol;
};

struct decoder {
	const struct binary *binary;
	uint64_t got_address; /* what %ebx holds in 32-bit x86 code */
	const struct elf_section *jump_relocations;
};

static bool is_plt_section(const struct elf_section *section)
{
	return section->data && section->flags & SHF_EXECINSTR &&
	       (text_starts_with(section->name, ".plt") || text_equal(section->name, ".iplt"));
}

bool plt_holds(const struct binary *binary, uint64_t address)
{
	vector_for_each(section, &binary->image->sections)
		if (address - section->address < section->size && is_plt_section(section))
			return true;
	return false;
}

static bool read_relocation(const struct binary *binary, const struct elf_section *table,
			    struct cursor *c, struct relocation *out)
{
	out->slot = cursor_word(c, binary->word_size);
	out->symbol =
		(uint32_t)(cursor_word(c, binary->word_size) >> (binary->word_size == 4 ? 8 : 32));
	out->addend = table->type == SHT_RELA ? cursor_word(c, binary->word_size) : 0;
	return !c->failed;
}

static bool skip_bytes(struct cursor *c, const char *bytes)
{
	size_t size = strlen(bytes);
	return cursor_left(c) >= size && memcmp(c->data + c->pos, bytes, size) == 0 &&
	       cursor_take(c, size);
}

/* With branch tracking, the half of a stub that binds lazily only pushes its relocation's place. */
static uint64_t slot_of_pushed(const struct decoder *decoder, uint64_t pushed)
{
	const struct elf_section *table = decoder->jump_relocations;
	struct cursor c = elf_section_cursor(decoder->binary, table);
	struct relocation relocation;
	cursor_seek(&c, decoder->binary->word_size == 8 ? pushed * sizeof(Elf64_Rela) : pushed);
	return table && read_relocation(decoder->binary, table, &c, &relocation) ? relocation.slot :
										   0;
}

/* Each decoder gives the slot of the stub at the cursor, or 0. The cursor starts at `base`. */
static uint64_t decode_x86(const struct decoder *decoder, struct cursor *c, uint64_t base)
{
	bool tracked = skip_bytes(c, "\xf3\x0f\x1e\xfa") || skip_bytes(c, "\xf3\x0f\x1e\xfb");
	if (tracked && skip_bytes(c, "\x68")) /* endbr; push $n */
		return slot_of_pushed(decoder, cursor_u32(c));
	if (skip_bytes(c, "\x41\xbb") || skip_bytes(c, "\xb9")) /* mold: mov $n, %r11d or %ecx */
		cursor_u32(c);
	skip_bytes(c, "\xf2"); /* bnd */
	if (skip_bytes(c, "\xff\xa3")) /* jmp *n(%ebx) */
		return (uint32_t)(decoder->got_address + cursor_u32(c));
	if (!skip_bytes(c, "\xff\x25")) /* jmp *n(%rip), or jmp *n */
		return 0;
	uint32_t operand = cursor_u32(c);
	return decoder->binary->arch == ARCH_X86 ? operand :
						   base + c->pos + (uint64_t)(int32_t)operand;
}

static uint64_t decode_arm64(struct cursor *c, uint64_t base)
{
	skip_bytes(c, "\x5f\x24\x03\xd5"); /* bti c */
	uint64_t page = (base + c->pos) & ~UINT64_C(0xfff);
	uint32_t adrp = cursor_u32(c), load = cursor_u32(c);
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0; /* not: adrp x16, page; ldr x17, [x16, offset] */
	int32_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) / 2048;
	return page + (uint64_t)pages * 4096 + (load >> 10 & 0xfff) * 8;
}

static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, rotation = (instruction >> 8 & 15) * 2;
	return rotation ? value >> rotation | value << (32 - rotation) : value;
}

static uint64_t decode_arm(struct cursor *c, uint64_t base)
{
	/* An entry for Thumb callers: bx pc, and either of two fillers. */
	if (!skip_bytes(c, "\x78\x47\xfd\xe7"))
		skip_bytes(c, "\x78\x47\xc0\x46");
	uint32_t slot = (uint32_t)(base + c->pos + 8), instruction = cursor_u32(c);
	if (instruction >> 12 != 0xe28fc) /* add ip, pc, #n */
		return 0;
	do {
		slot += arm_immediate(instruction);
		instruction = cursor_u32(c);
	} while (instruction >> 12 == 0xe28cc); /* add ip, ip, #n */
	return instruction >> 12 == 0xe5bcf ? slot + (instruction & 0xfff) :
					      0; /* ldr pc, [ip, #n]! */
}

static uint64_t decode(const struct decoder *decoder, struct cursor *c, uint64_t base)
{
	switch (decoder->binary->arch) {
	case ARCH_X86_64:
	case ARCH_X86:
		return decode_x86(decoder, c, base);
	case ARCH_ARM64:
		return decode_arm64(c, base);
	case ARCH_ARM:
		return decode_arm(c, base);
	default:
		return 0;
	}
}

DEFINE_VECTOR(slot_list, uint64_t);

/* Adds a range for each stub of the section, and for the lazy-binding code before the first. */
static void find_stubs(struct plt *plt, const struct decoder *decoder,
		       const struct elf_section *section, struct slot_list *slots)
{
	uint64_t end = section->address + section->size;
	struct cursor c = cursor_over(section->data, (size_t)section->size);
	ranges_add(&plt->ranges, section->address, end, (uint32_t)slots->count);
	vector_push(slots, 0);
	for (size_t at = 0; at < c.size;) {
		c.pos = at;
		c.failed = false;
		uint64_t slot = decode(decoder, &c, section->address);
		if (!slot || c.failed) {
			at += 4;
			continue;
		}
		vector_last(&plt->ranges)->end = section->address + at;
		ranges_add(&plt->ranges, section->address + at, end, (uint32_t)slots->count);
		vector_push(slots, slot);
		at = (c.pos + 3) & ~(size_t)3;
	}
}

static struct plt_stub stub_of(const struct binary *binary, const struct elf_section *table,
			       const struct relocation *relocation)
{
	struct binary_bytes slot;
	if (!relocation->symbol && table->type == SHT_REL &&
	    binary_bytes_at(binary, relocation->slot, &slot)) {
		struct cursor addend = binary_cursor(binary, slot);
		return (struct plt_stub){ .resolver = cursor_word(&addend, binary->word_size) };
	}
	if (!relocation->symbol)
		return (struct plt_stub){ .resolver = relocation->addend };

	const struct elf_section *symbols = elf_section_at(binary, table->link);
	struct cursor c = elf_section_cursor(binary, symbols);
	struct elf_symbol symbol;
	cursor_take_array(&c, relocation->symbol,
			  binary->word_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym));
	if (!symbols || !elf_symbol_read(binary, &c, &symbol))
		return (struct plt_stub){ 0 };
	return (struct plt_stub){ elf_string(elf_section_at(binary, symbols->link), symbol.name) };
}

static void name_slots(const struct binary *binary, struct slot_map *slots)
{
	vector_for_each(table, &binary->image->sections) {
		if ((table->type != SHT_RELA && table->type != SHT_REL) ||
		    !(table->flags & SHF_ALLOC))
			continue;
		struct cursor c = elf_section_cursor(binary, table);
		for (struct relocation found; read_relocation(binary, table, &c, &found);) {
			struct plt_stub *stub = slot_map_find(slots, found.slot);
			if (stub && found.slot)
				*stub = stub_of(binary, table, &found);
		}
	}
}

void plt_init(struct plt *plt, const struct binary *binary)
{
	struct decoder decoder = {
		.binary = binary,
		.got_address = elf_dynamic_value(binary, DT_PLTGOT),
		.jump_relocations = elf_section_named(binary, binary->word_size == 8 ? ".rela.plt" :
										       ".rel.plt"),
	};
	AUTO(vector_deinit) struct slot_list slots = { 0 };
	*plt = (struct plt){ 0 };
	vector_for_each(section, &binary->image->sections)
		if (is_plt_section(section))
			find_stubs(plt, &decoder, section, &slots);
	ranges_sort(&plt->ranges);

	AUTO(slot_map_deinit) struct slot_map targets = { 0 };
	vector_for_each(slot, &slots)
		slot_map_insert(&targets, *slot, NULL);
	name_slots(binary, &targets);
	vector_for_each(slot, &slots)
		vector_push(&plt->stubs, *slot_map_insert(&targets, *slot, NULL));
}

void plt_deinit(struct plt *plt)
{
	vector_deinit(&plt->stubs);
	vector_deinit(&plt->ranges);
}
