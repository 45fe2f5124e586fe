/* Looks functions up in the loaded objects' hash tables, as the loader would. */
#include <link.h>

#include "capture/heap/shim/shim.h"

#define VERSION_HIDDEN 0x8000

struct search {
	const char *name; /* NULL to find the shim itself */
	bool has_begun;
	void *found;
	struct library home;
};

struct tables {
	const ElfW(Sym) * symbols;
	const char *names;
	const uint16_t *versions;
	const uint32_t *gnu_hash, *hash;
};

const char *text_after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

static struct tables tables_of(const ElfW(Dyn) * entry, uintptr_t bias)
{
	struct tables tables = { 0 };
	for (; entry && entry->d_tag != DT_NULL; entry++) {
		/* glibc relocates these entries, and musl does not. */
		uintptr_t value = entry->d_un.d_ptr;
		const void *address = (const void *)(value < bias ? value + bias : value);
		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = address;
		else if (entry->d_tag == DT_STRTAB)
			tables.names = address;
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = address;
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = address;
		else if (entry->d_tag == DT_HASH)
			tables.hash = address;
	}
	return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &tables->symbols[index];
	const char *rest = text_after(tables->names + symbol->st_name, name);
	return rest && !*rest && symbol->st_shndx != SHN_UNDEF &&
	       !(tables->versions && (tables->versions[index] & VERSION_HIDDEN));
}

/* The symbol's index, or 0. */
static uint32_t look_up(const struct tables *tables, const char *name)
{
	const uint32_t *header = tables->gnu_hash;
	if (!header) {
		for (uint32_t index = 1; tables->hash && index < tables->hash[1]; index++)
			if (defines(tables, index, name))
				return index;
		return 0;
	}
	uint32_t hash = 5381;
	for (const char *c = name; *c; c++)
		hash = hash * 33 + (uint8_t)*c;
	uint32_t bucket_count = header[0], first = header[1], filter_words = header[2];
	const uint32_t *buckets = (const void *)((const ElfW(Addr) *)(header + 4) + filter_words);
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		if (defines(tables, index, name))
			return index;
		if (buckets[bucket_count + index - first] & 1)
			break;
	}
	return 0;
}

static int visit(struct dl_phdr_info *object, size_t size, void *context)
{
	struct search *search = context;
	struct library library = { object->dlpi_name, UINTPTR_MAX };
	const ElfW(Dyn) *dynamic = NULL;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_DYNAMIC)
			dynamic = (const void *)start;
		if (segment->p_type == PT_LOAD && start < library.start)
			library.start = start;
		if (segment->p_type == PT_LOAD)
			library.end = start + segment->p_memsz;
	}
	if ((uintptr_t)visit >= library.start && (uintptr_t)visit < library.end) {
		search->has_begun = true;
		search->home = library;
		return !search->name;
	}
	struct tables tables = tables_of(dynamic, object->dlpi_addr);
	uint32_t index = search->has_begun && tables.symbols ? look_up(&tables, search->name) : 0;
	if (!index)
		return 0;
	search->found = (void *)(object->dlpi_addr + tables.symbols[index].st_value);
	if (ELF64_ST_TYPE(tables.symbols[index].st_info) == STT_GNU_IFUNC)
		search->found = ((void *(*)(void))search->found)();
	search->home = library;
	return 1;
}

void *symbol_find_next(const char *name, struct library *home)
{
	struct search search = { name };
	dl_iterate_phdr(visit, &search);
	if (home && search.found)
		*home = search.home;
	return search.found;
}

void *symbol_find(const char *name)
{
	struct search search = { name, .has_begun = true };
	dl_iterate_phdr(visit, &search);
	return search.found;
}

struct library symbol_own_library(void)
{
	struct search search = { 0 };
	dl_iterate_phdr(visit, &search);
	return search.home;
}
