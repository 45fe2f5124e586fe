/* Looks functions up in the loaded objects' tables, as the loader would, and rebinds them. */
#include <link.h>
#include <sys/auxv.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

#define VERSION_HIDDEN 0x8000

#ifdef __arm__
typedef Elf32_Rel relocation;
#define RELOCATION_SYMBOL ELF32_R_SYM
enum { TAG_RELOCATIONS = DT_REL, TAG_RELOCATIONS_SIZE = DT_RELSZ };
#else
typedef Elf64_Rela relocation;
#define RELOCATION_SYMBOL ELF64_R_SYM
enum { TAG_RELOCATIONS = DT_RELA, TAG_RELOCATIONS_SIZE = DT_RELASZ };
#endif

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
	const relocation *calls, *pointers; /* the first are those of the PLT */
	size_t calls_size, pointers_size;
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
		else if (entry->d_tag == DT_JMPREL)
			tables.calls = address;
		else if (entry->d_tag == DT_PLTRELSZ)
			tables.calls_size = value;
		else if (entry->d_tag == TAG_RELOCATIONS)
			tables.pointers = address;
		else if (entry->d_tag == TAG_RELOCATIONS_SIZE)
			tables.pointers_size = value;
	}
	return tables;
}

static bool is_named(const struct tables *tables, uint32_t index, const char *name)
{
	const char *rest = text_after(tables->names + tables->symbols[index].st_name, name);
	return rest && !*rest;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	return is_named(tables, index, name) && tables->symbols[index].st_shndx != SHN_UNDEF &&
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

/* The linker's names for the shim's own first byte and dynamic section. */
extern const char own_base[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const ElfW(Dyn) own_dynamic[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

/* Loaders pass over a symbol whose value is 0. exports.ld makes the table writable. */
void symbol_withdraw(const char *name)
{
	struct tables tables = tables_of(own_dynamic, (uintptr_t)own_base);
	uint32_t index = tables.symbols ? look_up(&tables, name) : 0;
	if (index)
		((ElfW(Sym) *)tables.symbols)[index].st_value = 0;
}

/* Writes a word of a loaded object, and leaves its page protected as the loader did. */
static bool overwrite(const struct dl_phdr_info *object, uintptr_t address, uintptr_t value)
{
	uintptr_t page_size = getauxval(AT_PAGESZ), page = address & -page_size;
	int access = 0;
	bool is_relro = false;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		uintptr_t end = start + segment->p_memsz;
		if (segment->p_type == PT_LOAD && address >= start && address < end)
			access = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
				 (segment->p_flags & PF_X ? PROT_EXEC : 0);
		if (segment->p_type == PT_GNU_RELRO)
			is_relro = page >= (start & -page_size) && page < (end & -page_size);
	}
	if (!access || SYSTEM_CALL(SYS_mprotect, page, page_size, access | PROT_WRITE))
		return false;
	STORE(*(uintptr_t *)address, value);
	SYSTEM_CALL(SYS_mprotect, page, page_size, is_relro ? PROT_READ : access);
	return true;
}

struct redirection {
	const char *name;
	uintptr_t from, to;
};

/* A call's slot may not be bound yet, so what it holds says nothing. */
static bool rebind(const struct dl_phdr_info *object, const struct tables *tables, bool calls,
		   const struct redirection *redirection)
{
	const relocation *all = calls ? tables->calls : tables->pointers;
	size_t count = (calls ? tables->calls_size : tables->pointers_size) / sizeof(*all);
	for (size_t i = 0; all && i < count; i++) {
		uint32_t index = RELOCATION_SYMBOL(all[i].r_info);
		uintptr_t slot = object->dlpi_addr + all[i].r_offset;
		if (index && slot % sizeof(slot) == 0 &&
		    is_named(tables, index, redirection->name) &&
		    (calls || *(const uintptr_t *)slot == redirection->from) &&
		    !overwrite(object, slot, redirection->to))
			return false;
	}
	return true;
}

/* Returns nonzero if it fails. */
static int redirect_in(struct dl_phdr_info *object, size_t size, void *context)
{
	const struct redirection *redirection = context;
	uintptr_t bias = object->dlpi_addr;
	struct tables tables = { 0 };
	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			tables = tables_of((const void *)(bias + object->dlpi_phdr[i].p_vaddr),
					   bias);
	if (!tables.symbols)
		return 0;
	/* The definition itself is changed for what is loaded or looked up later. */
	const ElfW(Sym) *symbol = &tables.symbols[look_up(&tables, redirection->name)];
	if (bias + symbol->st_value == redirection->from &&
	    !overwrite(object, (uintptr_t)&symbol->st_value, redirection->to - bias))
		return 1;
	return !rebind(object, &tables, true, redirection) ||
	       !rebind(object, &tables, false, redirection);
}

bool symbol_redirect(const char *name, void *hook)
{
	struct redirection redirection = { name, (uintptr_t)symbol_find(name), (uintptr_t)hook };
	return !dl_iterate_phdr(redirect_in, &redirection);
}
