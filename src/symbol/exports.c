#include "symbol/exports.h"

#include "base/text.h"
#include "symbol/elf_image.h"

/* Looks at up to `count` entries of a symbol table, from `first` on. */
static bool find_among(const struct binary *binary, uint32_t table_type, uint64_t first,
		       uint64_t count, const char *name, struct binary_symbol *out)
{
	const struct elf_section *table = elf_section_of_type(binary, table_type);
	if (!table)
		return false;
	const struct elf_section *strings = elf_section_at(binary, table->link);
	struct cursor c = elf_section_cursor(binary, table);
	cursor_take_array(&c, first,
			  binary->word_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym));
	for (struct elf_symbol symbol; count-- && elf_symbol_read(binary, &c, &symbol);) {
		if (symbol.section == SHN_UNDEF ||
		    !text_equal(elf_string(strings, symbol.name), name))
			continue;
		bool has_thumb_bit = binary->arch == ARCH_ARM && symbol.type == STT_FUNC;
		*out = (struct binary_symbol){ symbol.value & ~(uint64_t)has_thumb_bit,
					       symbol.size };
		return true;
	}
	return false;
}

static uint32_t gnu_hash(const char *name)
{
	uint32_t hash = 5381;
	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;
	return hash;
}

bool binary_find_export(const struct binary *binary, const char *name, struct binary_symbol *out)
{
	struct binary_bytes table;
	uint64_t address = elf_dynamic_value(binary, DT_GNU_HASH);
	if (!address || !binary_bytes_at(binary, address, &table))
		return find_among(binary, SHT_DYNSYM, 0, UINT64_MAX, name, out);

	struct cursor c = binary_cursor(binary, table);
	uint32_t bucket_count = cursor_u32(&c), first_hashed = cursor_u32(&c);
	uint32_t bloom_words = cursor_u32(&c);
	cursor_u32(&c); /* bloom shift */
	cursor_take_array(&c, bloom_words, binary->word_size);
	struct cursor buckets = cursor_slice(&c, 4 * (uint64_t)bucket_count);
	if (!bucket_count)
		return false;
	cursor_take_array(&buckets, gnu_hash(name) % bucket_count, 4);
	uint32_t first = cursor_u32(&buckets);
	if (!first || first < first_hashed)
		return false;
	/* A bucket's symbols are adjacent, and the lowest bit of the last one's hash is set. */
	cursor_take_array(&c, first - first_hashed, 4);
	uint64_t count = 1;
	while (!(cursor_u32(&c) & 1) && !c.failed)
		count++;
	return find_among(binary, SHT_DYNSYM, first, count, name, out);
}

bool binary_find_symbol(const struct binary *binary, const char *name, struct binary_symbol *out)
{
	return binary_find_export(binary, name, out) ||
	       find_among(binary, SHT_SYMTAB, 0, UINT64_MAX, name, out);
}
