#include "runtime/hotspot/instructions.h"

#include "unwind/code.h"

#define MATCHES(code, address, pattern) code_matches(code, address, pattern, sizeof(pattern) - 1)

#define ARM64_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define ARM64_POP_RECORD 0xa8c17bfd /* ldp x29, x30, [sp], #16 */
#define ARM64_SUBTRACT_X8 0xcb2863ff /* sub sp, sp, x8 */

static uint32_t arm64_at(const struct unwind_bytes *code, uint64_t address)
{
	struct cursor c = cursor_at(code, address);
	return cursor_u32(&c);
}

/* stp x29, x30, [sp, #n] */
static bool arm64_stores_record(uint32_t word)
{
	return (word & 0xffc07fff) == 0xa9007bfd;
}

/* ldp x29, x30, [sp, #n] */
static bool arm64_loads_record(uint32_t word)
{
	return (word & 0xffc07fff) == 0xa9407bfd;
}

/* ret, br or b: the next instruction is reached some other way. */
static bool arm64_leaves(uint32_t word)
{
	return (word & 0xffbffc1f) == 0xd61f0000 || word >> 26 == 5;
}

struct frame_shape hotspot_no_frame(enum arch arch)
{
	return (struct frame_shape){ arch == ARCH_ARM64 ? 0 : 8 };
}

static struct frame_shape arm64_prologue(const struct unwind_bytes *code, uint32_t frame_size)
{
	struct frame_shape shape = { 0 };
	for (size_t at = 0; at + 4 <= code->size; at += 4) {
		uint32_t word = arm64_at(code, code->address + at);
		if ((word & 0xff8003ff) == 0xd10003ff) /* sub sp, sp, #n */
			shape.size += (word >> 10 & 0xfff) << (word & 1 << 22 ? 12 : 0);
		else if (word == ARM64_SUBTRACT_X8)
			shape.size = frame_size;
		else if (word == ARM64_PUSH_RECORD)
			shape.size += 16;
		shape.has_record |= word == ARM64_PUSH_RECORD || arm64_stores_record(word);
	}
	return shape;
}

/* It may push rbp and copy rsp to it, then subtracts from rsp; or else it stores rbp last. */
static struct frame_shape x86_prologue(const struct unwind_bytes *code, uint32_t frame_size)
{
	uint64_t at = code->address, end = at + code->size;
	while (at < end && !MATCHES(code, at, "\x48\x83\xec") && !MATCHES(code, at, "\x48\x81\xec"))
		at++;
	bool pushed = MATCHES(code, at - 1, "\x55") || MATCHES(code, at - 4, "\x55\x48\x8b\xec");
	return (struct frame_shape){ at < end ? frame_size : pushed ? 16 : 8, pushed };
}

struct frame_shape hotspot_prologue_shape(enum arch arch, const struct unwind_bytes *code,
					  uint32_t frame_size)
{
	return arch == ARCH_ARM64 ? arm64_prologue(code, frame_size) :
				    x86_prologue(code, frame_size);
}

static struct frame_shape arm64_body(const struct unwind_bytes *code, uint64_t pc,
				     uint32_t frame_size)
{
	if (arm64_at(code, pc) == ARM64_POP_RECORD && !arm64_leaves(arm64_at(code, pc - 4)) &&
	    arm64_at(code, pc - 4) % 32 == 31) /* the instruction before has moved sp up to it */
		return (struct frame_shape){ 16, true };
	for (uint64_t back = 4; back <= HOTSPOT_CODE_REACH; back += 4) {
		uint32_t word = arm64_at(code, pc - back);
		if (arm64_leaves(word))
			break;
		/* The very next instruction gives up the rest of the frame. */
		if (arm64_loads_record(word))
			return (struct frame_shape){ back == 4 ? frame_size : 0 };
		if (word == ARM64_POP_RECORD)
			return (struct frame_shape){ 0 };
	}
	return (struct frame_shape){ frame_size, true };
}

/* After `pop rbp` or `leave`, a method checks for a safepoint or an exception, and returns. */
static bool x86_has_left_frame(const struct unwind_bytes *code, uint64_t pc)
{
	return MATCHES(code, pc, "\xc3") || MATCHES(code, pc, "\x0f\x87????\xc3") ||
	       MATCHES(code, pc, "\x49\x3b\xa7????\x0f\x87????\xc3") ||
	       MATCHES(code, pc, "\x49\x3b\x67?\x0f\x87????\xc3") ||
	       MATCHES(code, pc, "\x41\x85\x02\xc3") || MATCHES(code, pc, "\x85\x05????\xc3") ||
	       MATCHES(code, pc, "\x4d\x8b\x97????\x41\x85\x02\xc3") ||
	       MATCHES(code, pc, "\x0f\x85????\xc3") ||
	       MATCHES(code, pc - 1, "\xc9\x49?\x7f\x08") ||
	       MATCHES(code, pc - 5, "\x48\x83\xc4?\x5d") ||
	       MATCHES(code, pc - 8, "\x48\x81\xc4????\x5d");
}

struct frame_shape hotspot_body_shape(enum arch arch, const struct unwind_bytes *code, uint64_t pc,
				      uint32_t frame_size)
{
	if (arch == ARCH_ARM64)
		return arm64_body(code, pc, frame_size);
	if (MATCHES(code, pc, "\x5d")) /* pop rbp */
		return (struct frame_shape){ 16, true };
	return x86_has_left_frame(code, pc) ? hotspot_no_frame(arch) :
					      (struct frame_shape){ frame_size, true };
}

uint64_t hotspot_entry_framed(enum arch arch, const struct unwind_bytes *entry)
{
	uint64_t end = entry->address + entry->size;
	for (uint64_t at = entry->address; at < end; at += arch == ARCH_ARM64 ? 4 : 1) {
		/* add x29, sp, #n; or push rax, push rbp and mov rbp, rsp */
		if (arch == ARCH_ARM64 && (arm64_at(entry, at) & 0xffc003ff) == 0x910003fd)
			return at + 4;
		if (arch == ARCH_X86_64 && MATCHES(entry, at, "\x50\x55\x48\x8b\xec"))
			return at + 5;
	}
	return end;
}

bool hotspot_is_returning(enum arch arch, const struct unwind_bytes *interpreter, uint64_t pc)
{
	enum { RETURN_SIZE_MAX = 48 };
	if (arch == ARCH_ARM64)
		return !arm64_body(interpreter, pc, 16).size;
	/* leave; perhaps a store to the thread; pop r13; mov rsp, rbx; ...; jmp r13 */
	for (uint64_t back = 1; back < RETURN_SIZE_MAX; back++) {
		if (MATCHES(interpreter, pc - back, "\x41\xff\xe5"))
			return false;
		if (MATCHES(interpreter, pc - back, "\xc9\x41\x5d\x48\x8b\xe3") ||
		    MATCHES(interpreter, pc - back, "\xc9\x41\xc6\x87?????\x41\x5d\x48\x8b\xe3"))
			return true;
	}
	return false;
}
