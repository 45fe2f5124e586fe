/*
 * A library to start the ELF targets from. It needs no C library, so clang builds it for every
 * architecture. With -DGO it has Go's tables too, since the least Go program is over a megabyte.
 */
#include <stddef.h>
#include <stdint.h>

long elsewhere(void *, ...);
long counts[8];

static inline __attribute__((always_inline)) long inlined(long x)
{
	return elsewhere(&x) * counts[x & 7];
}

long leaf(long x)
{
	return x * x;
}

long large_frame(long x)
{
	char bytes[70000];
	return x ? elsewhere(bytes) + inlined(x) : leaf(x);
}

long variable_frame(long x, double y)
{
	_Alignas(64) char aligned[64];
	return elsewhere(__builtin_alloca(x), aligned, y) + (long)(y * y) + inlined(x);
}

long _ZN4shop4CartIlE4eachEv(long x)
{
	for (long i = 0; i < x; i++)
		counts[i & 7] += inlined(i);
	return elsewhere(counts);
}

static void *choose(void)
{
	return leaf;
}

__attribute__((visibility("hidden"), ifunc("choose"))) long indirect(long);

int main(void)
{
	return (int)indirect(1) + 1;
}

#if defined(__x86_64__) && defined(__PIC__)
/*
 * What only people write: rules that are DWARF expressions, and the return from a signal handler.
 */
__asm__(".text\n.cfi_startproc\n"
	/*
	 * The CFA: breg7 8, dup, deref, lit1, rot, swap, over, pick 1, ge, bra +1, nop, drop, drop
	 */
	".cfi_escape 0x0f, 17, 0x77, 8, 0x12, 0x06, 0x31, 0x17, 0x16, 0x14, 0x15, 1, 0x2a, 0x28, 1, 0, 0x96, 0x13, 0x13\n"
	/* rbp: const1u 8, minus; rbx: const2s 3, lit2, mul, lit5, div */
	".cfi_escape 0x10, 6, 3, 0x08, 8, 0x1c, 0x16, 3, 7, 0x0b, 3, 0, 0x32, 0x1e, 0x35, 0x1b\n"
	".fill 64, 1, 0x90\n.cfi_endproc\n"
	".rept 8\n.cfi_startproc\n.cfi_signal_frame\nmov $15, %rax\nsyscall\n.cfi_endproc\n.endr\n"
	".rept 8\nmov $15, %rax\nsyscall\n.endr");
#endif

#ifdef GO
/* pcHeader, functab and _func of Go 1.20's runtime. */
struct function {
	uint32_t start, name, arguments, deferreturn, stack, files, lines, table_count, unit, line;
	uint8_t id, flags, unused, data_count;
	uint32_t tables[3], data[4];
};

struct table {
	uint32_t magic;
	uint8_t unused[2], quantum, word_size;
	uintptr_t function_count, file_count, text, offsets[5];
	char names[64];
	uint32_t units[1];
	char files[8];
	uint8_t values[20];
	uint32_t index[7];
	struct function functions[3];
};

#define AT(member) offsetof(struct table, member)
#define RECORD(n) (AT(functions[n]) - AT(index))
#define FUNCTION(start, name)                                    \
	{                                                        \
		start, name, 0, 0, 1, 6, 9, 3, 0, 7, 0, 0, 0, 4, \
		{                                                \
			0, 0, 14                                 \
		}                                                \
	}

__attribute__((section(".go.buildinfo"))) const char build_info[] = "\xff Go buildinf:";
__attribute__((section(".gopclntab"))) const struct table table = {
	0xfffffff1,
	{ 0 },
	1,
	sizeof(void *),
	3,
	1,
	(uintptr_t)leaf,
	{ AT(names), AT(units), AT(files), AT(values), AT(index) },
	"main.f\0runtime.goexit\0runtime.systemstack\0runtime.sigpanic",
	{ 0 },
	"main.go",
	{ 0, 2, 4, 32, 124, 0, 2, 127, 0, 16, 8, 2, 120, 0, 0, 16, 2, 32, 0 },
	{ 0, RECORD(0), 128, RECORD(1), 192, RECORD(2), 256 },
	{ FUNCTION(0, 0), FUNCTION(128, 22), FUNCTION(192, 7) },
};
const uint32_t inline_tree[] = { 0, 42, 4, 3 };
const void *module[41] = { &table, table.names, [22] = leaf, [40] = inline_tree };
#endif
