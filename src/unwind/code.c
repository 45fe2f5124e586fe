#include "unwind/code.h"

const struct unwind_bytes *code_segment(const struct unwind_sections *sections, uint64_t address)
{
	static const struct unwind_bytes none;
	for (size_t i = 0; i < UNWIND_MAX_SEGMENTS; i++) {
		const struct unwind_bytes *segment = &sections->code[i];
		if (segment->size && address - segment->address <= segment->size)
			return segment;
	}
	return &none;
}

/* The length of `call r/m` with this ModRM and SIB byte; 0 if it is another instruction. */
static unsigned int x86_indirect_call_length(uint8_t modrm, uint8_t sib)
{
	unsigned int mode = modrm >> 6, base = modrm & 7;
	if ((modrm >> 3 & 7) != 2)
		return 0;
	if (mode == 3)
		return 2;
	unsigned int length = 2 + (base == 4);
	if (mode == 0)
		return length + ((base == 4 ? sib & 7 : base) == 5 ? 4 : 0);
	return length + (mode == 1 ? 1 : 4);
}

static bool x86_follows_call(const struct unwind_bytes *code, uint64_t address, uint64_t *target)
{
	struct cursor c = cursor_at(code, address - 5);
	if (cursor_u8(&c) == 0xe8) {
		uint64_t to = address + (int32_t)cursor_u32(&c);
		/* The byte may be part of another instruction: a real target is code too. */
		if (!c.failed && to - code->address < code->size) {
			*target = to;
			return true;
		}
	}
	for (unsigned int length = 2; length <= 7; length++) {
		c = cursor_at(code, address - length);
		uint8_t opcode = cursor_u8(&c), modrm = cursor_u8(&c), sib = cursor_u8(&c);
		if (opcode == 0xff && x86_indirect_call_length(modrm, sib) == length)
			return true;
	}
	return false;
}

static bool arm64_follows_call(uint32_t word, uint64_t address, uint64_t *target)
{
	if (word >> 26 == 0x25) { /* bl */
		*target = address - 4 + 4 * sign_extend(word, 26);
		return true;
	}
	return (word & 0xfefff000) == 0xd63f0000; /* blr, with or without authentication */
}

static bool arm_follows_call(uint32_t word, uint64_t address, uint64_t *target)
{
	bool to_thumb = word >> 25 == 0x7d;
	if (to_thumb || (word >> 24 & 0xf) == 0xb) { /* blx, bl */
		*target = (uint32_t)(address + 4 + 4 * sign_extend(word, 24));
		*target += to_thumb ? (word >> 23 & 2) + 1 : 0;
		return true;
	}
	return (word & 0x0ffffff0) == 0x012fff30; /* blx r */
}

uint64_t code_thumb_branch_target(uint64_t next, uint16_t first, uint16_t second)
{
	uint32_t sign = first >> 10 & 1;
	uint32_t high =
		sign << 2 | (~(second >> 13 ^ sign) & 1) << 1 | (~(second >> 11 ^ sign) & 1);
	uint32_t target =
		next + 2 * sign_extend(high << 21 | (first & 0x3ffU) << 11 | (second & 0x7ff), 24);
	return second & 0x1000 ? target | 1 : target & ~3U;
}

static bool thumb_follows_call(uint32_t word, uint64_t address, uint64_t *target)
{
	uint16_t first = word, second = word >> 16;
	if (first >> 11 == 0x1e && second >> 14 == 3) { /* bl, blx */
		*target = code_thumb_branch_target(address, first, second);
		return true;
	}
	return (second & 0xff87) == 0x4780; /* blx r */
}

static uint32_t word_before(enum arch arch, const struct unwind_bytes *code, uint64_t address)
{
	struct cursor c = cursor_at(code, code_address(arch, address) - 4);
	return cursor_u32(&c);
}

bool code_follows_call(enum arch arch, const struct unwind_bytes *code, uint64_t address,
		       uint64_t *target)
{
	*target = 0;
	if (arch == ARCH_X86_64 || arch == ARCH_X86)
		return x86_follows_call(code, address, target);
	uint32_t word = word_before(arch, code, address);
	if (arch == ARCH_ARM && address & 1)
		return thumb_follows_call(word, address - 1, target);
	if (address % 4)
		return false;
	return arch == ARCH_ARM ? arm_follows_call(word, address, target) :
				  arm64_follows_call(word, address, target);
}

bool code_follows_system_call(enum arch arch, const struct unwind_bytes *code, uint64_t address)
{
	uint32_t word = word_before(arch, code, address);
	switch (arch) {
	case ARCH_X86_64:
		return word >> 16 == 0x050f;
	case ARCH_X86:
		return word >> 16 == 0x80cd;
	case ARCH_ARM64:
		return word == 0xd4000001;
	default:
		return address & 1 ? word >> 16 == 0xdf00 : word == 0xef000000;
	}
}

bool code_is_landing_pad(const struct unwind_sections *sections, uint64_t address)
{
	uint32_t word = word_before(sections->arch, code_segment(sections, address), address + 4);
	return sections->arch == ARCH_ARM64 && (word == 0xd503245f || word == 0xd503201f);
}

/* By a jump, or by an operand that is relative or absolute. Stray bytes may look like one. */
static bool x86_64_refers_to(const struct unwind_bytes *code, uint64_t address)
{
	enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb };
	uint32_t word = 0;
	for (size_t at = 0; at < code->size; at++) {
		uint64_t next = code->address + at + 1;
		uint8_t before_byte = word >> 24, before_word = word;
		word = word >> 8 | (uint32_t)code->data[at] << 24;
		/* The padding before a function ends in zeros. */
		bool is_offset = word ? before_word != CALL : before_word == JUMP;
		if (word == address || (is_offset && next + (int32_t)word == address) ||
		    (before_byte == SHORT_JUMP && next + (int8_t)code->data[at] == address))
			return true;
	}
	return false;
}

bool code_may_take_address(const struct unwind_sections *sections, uint64_t address)
{
	enum { MAX_SEARCHED_SIZE = 64 << 20 };
	if (sections->arch != ARCH_X86_64)
		return true;
	uint8_t pointer[8];
	for (size_t i = 0; i < sizeof(pointer); i++)
		pointer[i] = address >> 8 * i;
	/* Dynamic symbols and relocations hold addresses as pointers do. */
	for (size_t i = 0; i < UNWIND_MAX_SEGMENTS; i++) {
		const struct unwind_bytes *code = &sections->code[i], *data = &sections->data[i];
		if (MAX(code->size, data->size) > MAX_SEARCHED_SIZE ||
		    x86_64_refers_to(code, address) ||
		    (data->size && memmem(data->data, data->size, pointer, sizeof(pointer))))
			return true;
	}
	return false;
}

static uint64_t x86_64_plt_slot(const struct unwind_bytes *code, uint64_t address)
{
	address += code_matches(code, address, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0; /* endbr64 */
	address += code_matches(code, address, "\xf2", 1); /* bnd */
	struct cursor c = cursor_at(code, address);
	return cursor_u16(&c) == 0x25ff ? address + 6 + (int32_t)cursor_u32(&c) : 0;
}

/* adrp x16, page; ldr x17, [x16, #offset] */
static uint64_t arm64_plt_slot(const struct unwind_bytes *code, uint64_t address)
{
	struct cursor c = cursor_at(code, address);
	uint32_t page = cursor_u32(&c), load = cursor_u32(&c);
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	int64_t pages = sign_extend((page >> 3 & 0x1ffffc) | (page >> 29 & 3), 21);
	return (address / 4096 + pages) * 4096 + (load >> 10 & 0xfff) * 8;
}

/* add ip, pc, #high; add ip, ip, #middle; ldr pc, [ip, #low]! */
static uint64_t arm_plt_slot(const struct unwind_bytes *code, uint64_t address)
{
	struct cursor c = cursor_at(code, address);
	uint32_t high = cursor_u32(&c), middle = cursor_u32(&c), low = cursor_u32(&c);
	if (high >> 8 != 0xe28fc6 || middle >> 8 != 0xe28cca || low >> 12 != 0xe5bcf)
		return 0;
	return address + 8 + ((high & 0xff) << 20 | (middle & 0xff) << 12 | (low & 0xfff));
}

uint64_t code_plt_slot(const struct unwind_sections *sections, uint64_t address)
{
	const struct unwind_bytes *code = code_segment(sections, address);
	switch (sections->arch) {
	case ARCH_X86_64:
		return x86_64_plt_slot(code, address);
	case ARCH_ARM64:
		return arm64_plt_slot(code, address + 4 * code_is_landing_pad(sections, address));
	case ARCH_ARM:
		return arm_plt_slot(code, address);
	default:
		return 0;
	}
}

bool code_follows_pc_thunk(const struct unwind_sections *sections, uint64_t address)
{
	const struct unwind_bytes *code = code_segment(sections, address);
	uint64_t target = 0;
	return sections->arch == ARCH_X86 && x86_follows_call(code, address, &target) &&
	       code_matches(code, target, "\x8b?\x24\xc3", 4);
}

bool code_is_padding(const struct unwind_sections *sections, uint64_t address)
{
	struct cursor c = cursor_at(code_segment(sections, address), address);
	if (sections->arch == ARCH_ARM64)
		return cursor_u32(&c) == 0xd503201f;
	uint8_t opcode = cursor_u8(&c);
	while (opcode == 0x66 || opcode == 0x2e) /* prefixes make them longer */
		opcode = cursor_u8(&c);
	uint8_t next = cursor_u8(&c);
	bool is_lea_of_esi =
		opcode == 0x8d && (next == 0x74 || next == 0x76 || next == 0xb4 || next == 0xb6);
	return opcode == 0x90 || opcode == 0xcc || (opcode == 0x0f && next == 0x1f) ||
	       (sections->arch == ARCH_X86 && is_lea_of_esi);
}

struct pattern {
	enum arch arch;
	enum rule_kind kind;
	uint16_t context_offset; /* of struct sigcontext's registers in the signal frame */
	uint8_t popped_after; /* the trampoline pops a word in this many bytes, if not 0 */
	uint8_t size;
	const char *bytes;
	uint8_t before; /* how many of them precede a root's address */
};

#define BYTES(text) sizeof(text) - 1, text

/* The offsets follow from struct sigframe and struct rt_sigframe in the kernel's arch/. */
static const struct pattern patterns[] = {
	{ ARCH_X86_64, RULE_SIGNAL, 40, 0, BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05") },
	{ ARCH_X86_64, RULE_SIGNAL, 40, 0, BYTES("\xb8\x0f\0\0\0\x0f\x05") },
	{ ARCH_X86, RULE_SIGNAL, 4, 1, BYTES("\x58\xb8\x77\0\0\0\xcd\x80") },
	{ ARCH_X86, RULE_SIGNAL, 160, 0, BYTES("\xb8\xad\0\0\0\xcd\x80") },
	{ ARCH_ARM64, RULE_SIGNAL, 312, 0, BYTES("\x68\x11\x80\xd2\x01\0\0\xd4") },
	/* sigreturn and rt_sigreturn: in ARM, with either system call number, Thumb and Thumb-2 */
	{ ARCH_ARM, RULE_SIGNAL, 32, 0, BYTES("\x77\x70\xa0\xe3\0\0\0\xef") },
	{ ARCH_ARM, RULE_SIGNAL, 32, 0, BYTES("\x77\x70\xa0\xe3\x77\0\x90\xef") },
	{ ARCH_ARM, RULE_SIGNAL, 32, 0, BYTES("\x77\x70\xa0\xe3\x77\0\0\xef") },
	{ ARCH_ARM, RULE_SIGNAL, 32, 0, BYTES("\x77\x27\0\xdf") },
	{ ARCH_ARM, RULE_SIGNAL, 32, 0, BYTES("\x4f\xf0\x77\x07\0\xdf") },
	{ ARCH_ARM, RULE_SIGNAL, 160, 0, BYTES("\xad\x70\xa0\xe3\0\0\0\xef") },
	{ ARCH_ARM, RULE_SIGNAL, 160, 0, BYTES("\xad\x70\xa0\xe3\xad\0\x90\xef") },
	{ ARCH_ARM, RULE_SIGNAL, 160, 0, BYTES("\xad\x70\xa0\xe3\xad\0\0\xef") },
	{ ARCH_ARM, RULE_SIGNAL, 160, 0, BYTES("\xad\x27\0\xdf") },
	{ ARCH_ARM, RULE_SIGNAL, 160, 0, BYTES("\x4f\xf0\xad\x07\0\xdf") },
	/* What makecontext(3) leaves under a context, in glibc: it loads uc_link. */
	{ ARCH_X86_64, RULE_ROOT, 0, 0, BYTES("\x48\x89\xdc\x48\x8b\x3c\x24") },
	{ ARCH_X86_64, RULE_ROOT, 0, 0, BYTES("\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24") },
	{ ARCH_X86, RULE_ROOT, 0, 0, BYTES("\x8d\x24\x9c") },
	{ ARCH_ARM64, RULE_ROOT, 0, 0, BYTES("??\x03\xd5\xe0\x03\x13\xaa???\xb5???\x17") },
	{ ARCH_ARM64, RULE_ROOT, 0, 0, BYTES("??\x03\xd5\xe0\x03\x13\xaa???\xb5???\x14") },
	{ ARCH_ARM, RULE_ROOT, 0, 0, BYTES("\x04\0\xb0\xe1???\x1a???\xea") },
	/* What Boost.Context's make_fcontext leaves: a jump to the function, and then _exit(0). */
	{ ARCH_X86_64, RULE_ROOT, 0, 0, BYTES("\x55\xff\xe3\x48\x31\xff\xe8????\xf4"), 3 },
	{ ARCH_X86_64, RULE_ROOT, 0, 0, BYTES("\xff\xe3\xf3\x0f\x1e\xfa\x48\x31\xff\xe8????\xf4"),
	  2 },
	{ ARCH_ARM64, RULE_ROOT, 0, 0, BYTES("\xc0\x03\x5f\xd6\0\0\x80\xd2???\x97"), 4 },
	/* The exit(2) after a thread's function, where clone() has no table: musl, and ARM. */
	{ ARCH_X86_64, RULE_ROOT, 0, 0, BYTES("\x89\xc7\x31\xc0\xb0\x3c\x0f\x05") },
	{ ARCH_ARM64, RULE_ROOT, 0, 0, BYTES("\xa8\x0b\x80\xd2\x01\0\0\xd4") },
	{ ARCH_ARM, RULE_ROOT, 0, 0, BYTES("\x01\x70\xa0\xe3\0\0\0\xef") },
	{ ARCH_ARM, RULE_ROOT, 0, 0, BYTES("\x4f\xf0\x01\x07\0\xdf") },
	{ ARCH_ARM, RULE_ROOT, 0, 0, BYTES("\x01\x27\0\xdf") },
};

bool code_matches(const struct unwind_bytes *code, uint64_t address, const char *pattern,
		  size_t size)
{
	struct cursor c = cursor_at(code, address);
	const uint8_t *bytes = cursor_take(&c, size);
	for (size_t i = 0; bytes && i < size; i++)
		if (bytes[i] != (uint8_t)pattern[i] && pattern[i] != '?')
			return false;
	return bytes;
}

bool code_recognize(enum arch arch, const struct unwind_bytes *code, uint64_t address,
		    bool is_return, struct rule *out)
{
	address = code_address(arch, address);
	for (const struct pattern *p = patterns; p < patterns + ARRAY_SIZE(patterns); p++) {
		if (p->arch != arch || (p->kind == RULE_ROOT && !is_return))
			continue;
		/* A thread may be anywhere in a trampoline, or past it and in the kernel. */
		for (unsigned int into = 0; into <= (is_return ? 0 : p->size); into++) {
			if (!code_matches(code, address - into - p->before, p->bytes, p->size))
				continue;
			*out = (struct rule){ .kind = p->kind,
					      .flags = p->kind == RULE_ROOT ? RULE_INFERRED : 0,
					      .context_offset = p->context_offset };
			if (p->popped_after && into >= p->popped_after)
				out->context_offset -= 4;
			return true;
		}
	}
	return false;
}

/* Unconditional, or a NEON load or store. In Thumb code, mainly floating point looks so. */
static bool is_typical_of_arm(uint32_t word)
{
	return word >> 28 == 0xe || word >> 24 == 0xf4;
}

static bool sets_flags_on_arm(uint32_t word)
{
	return (word & 0xfc100000) == 0xe0100000;
}

bool code_looks_like_thumb(const struct unwind_bytes *code, uint64_t address)
{
	enum { REACH = 32 };
	if (address & 2 || code_follows_system_call(ARCH_ARM, code, address | 1))
		return true;
	int balance = 0;
	uint32_t previous = 0;
	bool conditional = false; /* in a run of one condition, after what set the flags */
	for (uint64_t at = address - MIN(address, 2 * REACH); at < address + REACH; at += 4) {
		struct cursor c = cursor_at(code, at);
		uint32_t word = cursor_u32(&c);
		if (c.failed || !word)
			continue;
		conditional =
			!is_typical_of_arm(word) && (sets_flags_on_arm(previous) ||
						     (conditional && word >> 28 == previous >> 28));
		if (at + REACH >= address)
			balance += is_typical_of_arm(word) ? -1 : !conditional;
		previous = word;
	}
	return balance > 0;
}
