/* The formats: DWARF 5, section 6.4.1, and the Linux Standard Base's "Exception Frames". */
#include "unwind/fde.h"

#include <dwarf.h>

#include "base/search.h"

#define PAIR_SIZE 8

static uint64_t read_number(struct cursor *c, uint8_t encoding, unsigned int word_size)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_word(c, word_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb(c);
	case DW_EH_PE_sleb128:
		return cursor_sleb(c);
	case DW_EH_PE_udata2:
		return cursor_u16(c);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(c);
	case DW_EH_PE_udata4:
		return cursor_u32(c);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(c);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(c);
	default:
		c->failed = true;
		return 0;
	}
}

/* `c` reads some part of `bytes`. */
static uint64_t read_pointer(struct cursor *c, const struct unwind_bytes *bytes, uint8_t encoding,
			     enum arch arch)
{
	if (c->failed)
		return 0;
	unsigned int word_size = arch_info(arch)->word_size;
	uint64_t here = bytes->address + (uint64_t)(c->data + c->pos - bytes->data);
	uint64_t value = read_number(c, encoding, word_size);
	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		value += here;
	else if ((encoding & 0x70) == DW_EH_PE_datarel)
		value += bytes->address;
	return word_size == 4 ? (uint32_t)value : value;
}

uint64_t fde_read_address(const struct fde *fde, struct cursor *c)
{
	return read_pointer(c, &fde->section->bytes, fde->pointer_encoding, fde->section->arch);
}

struct entry {
	struct cursor body; /* what follows the id */
	bool is_cie;
	uint64_t cie_offset;
};

/* False at the terminator, and where the length makes no sense. */
static bool read_entry(const struct fde_section *section, struct cursor *c, struct entry *out)
{
	uint64_t length = cursor_u32(c);
	bool wide = length == UINT32_MAX;
	if (wide)
		length = cursor_u64(c);
	size_t id_offset = c->pos;
	out->body = cursor_slice(c, length);
	uint64_t id = cursor_word(&out->body, wide && section->is_debug_frame ? 8 : 4);
	if (section->is_debug_frame) {
		out->is_cie = id == (wide ? UINT64_MAX : UINT32_MAX);
		out->cie_offset = id;
	} else {
		out->is_cie = id == 0;
		out->cie_offset = id_offset - id;
	}
	return !out->body.failed;
}

static bool read_entry_at(const struct fde_section *section, uint64_t offset, struct entry *out)
{
	struct cursor c = cursor_at(&section->bytes, section->bytes.address + offset);
	return read_entry(section, &c, out);
}

static bool read_augmentation(struct fde *fde, const char *letters, struct cursor *c)
{
	if (*letters != 'z')
		return !*letters;
	fde->has_augmentation_data = true;
	struct cursor data = cursor_slice(c, cursor_uleb(c));
	for (letters++; *letters; letters++) {
		if (*letters == 'R') {
			fde->pointer_encoding = cursor_u8(&data);
		} else if (*letters == 'L') {
			cursor_u8(&data);
		} else if (*letters == 'P') {
			uint8_t encoding = cursor_u8(&data);
			read_pointer(&data, &fde->section->bytes, encoding, fde->section->arch);
		} else if (*letters == 'S') {
			fde->signal_frame = true;
		}
	}
	return !data.failed;
}

static bool read_cie(const struct fde_section *section, uint64_t offset, struct fde *fde)
{
	struct entry entry;
	if (!read_entry_at(section, offset, &entry) || !entry.is_cie)
		return false;
	*fde = (struct fde){ .section = section };
	struct cursor *c = &entry.body;
	uint8_t version = cursor_u8(c);
	const char *augmentation = cursor_string(c);
	if (version >= 4)
		cursor_take(c, 2); /* the sizes of addresses and segment selectors */
	fde->code_alignment = cursor_uleb(c);
	fde->data_alignment = cursor_sleb(c);
	fde->return_register = version == 1 ? cursor_u8(c) : cursor_uleb(c);
	if (!read_augmentation(fde, augmentation, c))
		return false;
	fde->initial_instructions = *c;
	return !c->failed;
}

/* Completes an `fde` that read_cie() began. */
static bool read_fde_body(struct cursor *c, struct fde *fde)
{
	enum arch arch = fde->section->arch;
	fde->extent.start = fde_read_address(fde, c);
	if (arch == ARCH_ARM)
		fde->extent.start &= ~(uint64_t)1;
	fde->extent.end = fde->extent.start +
			  read_number(c, fde->pointer_encoding, arch_info(arch)->word_size);
	if (fde->has_augmentation_data)
		cursor_take(c, cursor_uleb(c));
	fde->instructions = *c;
	return !c->failed;
}

static int compare_starts(const void *a, const void *b)
{
	const struct fde_start *left = a, *right = b;
	return COMPARE(left->address, right->address);
}

static void build_index(struct fde_section *section)
{
	struct cursor c = cursor_over(section->bytes.data, section->bytes.size);
	uint64_t cie_offset = 0;
	bool have_cie = false;
	struct fde fde;
	struct entry entry;
	for (size_t offset = 0; read_entry(section, &c, &entry); offset = c.pos) {
		if (entry.is_cie)
			continue;
		if (!have_cie || entry.cie_offset != cie_offset)
			have_cie = read_cie(section, entry.cie_offset, &fde);
		cie_offset = entry.cie_offset;
		/* Linkers leave the entries of discarded functions at address 0. */
		if (have_cie && read_fde_body(&entry.body, &fde) && fde.extent.start &&
		    fde.extent.end > fde.extent.start)
			vector_push(&section->index, { fde.extent.start, offset });
	}
	vector_sort(&section->index, compare_starts);
	section->indexed = true;
}

static struct fde_start start_at(const struct fde_section *section, size_t index)
{
	if (!section->pairs)
		return section->index.items[index];
	struct cursor c = cursor_over(section->pairs + index * PAIR_SIZE, PAIR_SIZE);
	uint64_t address = section->pairs_base + (int32_t)cursor_u32(&c);
	uint64_t entry = section->pairs_base + (int32_t)cursor_u32(&c);
	return (struct fde_start){ address, entry - section->bytes.address };
}

static size_t count_starts(struct fde_section *section)
{
	if (section->pairs)
		return section->pair_count;
	pthread_mutex_lock(&section->lock);
	if (!section->indexed)
		build_index(section);
	pthread_mutex_unlock(&section->lock);
	return section->index.count;
}

bool fde_find(struct fde_section *section, uint64_t address, struct fde *out)
{
	size_t after =
		COUNT_LEADING(i, count_starts(section), start_at(section, i).address <= address);
	struct entry entry;
	return after && read_entry_at(section, start_at(section, after - 1).offset, &entry) &&
	       !entry.is_cie && read_cie(section, entry.cie_offset, out) &&
	       read_fde_body(&entry.body, out) && address >= out->extent.start &&
	       address < out->extent.end;
}

static void read_header(struct fde_section *section, const struct unwind_sections *sections)
{
	const struct unwind_bytes *header = &sections->eh_frame_hdr;
	struct cursor c = cursor_over(header->data, header->size);
	uint8_t version = cursor_u8(&c);
	uint8_t frame_encoding = cursor_u8(&c);
	uint8_t count_encoding = cursor_u8(&c);
	uint8_t pair_encoding = cursor_u8(&c);
	uint64_t address = read_pointer(&c, header, frame_encoding, section->arch);
	if (c.failed || version != 1)
		return;
	if (!section->bytes.size) {
		struct cursor rest = cursor_at(&sections->eh_frame_segment, address);
		size_t size = cursor_left(&rest);
		section->bytes = (struct unwind_bytes){ cursor_take(&rest, size), size, address };
	}
	uint64_t count = read_pointer(&c, header, count_encoding, section->arch);
	if (count && pair_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
		section->pairs = cursor_take_array(&c, count, PAIR_SIZE);
		section->pair_count = count;
		section->pairs_base = header->address;
	}
}

void fde_section_init_eh(struct fde_section *section, const struct unwind_sections *sections)
{
	*section = (struct fde_section){
		.bytes = sections->eh_frame,
		.arch = sections->arch,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	read_header(section, sections);
}

void fde_section_init_debug(struct fde_section *section, const struct unwind_sections *sections)
{
	*section = (struct fde_section){
		.bytes = sections->debug_frame,
		.is_debug_frame = true,
		.arch = sections->arch,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

void fde_section_deinit(struct fde_section *section)
{
	pthread_mutex_destroy(&section->lock);
	vector_deinit(&section->index);
}
