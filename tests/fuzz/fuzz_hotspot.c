/* An invented JVM, with the input's changes to its tables, classes, code and stack. */
#include "fuzz.h"
#include "tests/runtime/invented_jvm.h"

#define WALKS 24

void fuzz_hotspot(const uint8_t *data, size_t size)
{
	AUTO(mem_free) struct invented_jvm *jvm = NEW(struct invented_jvm);
	invented_jvm_init(jvm, size % 2 ? ARCH_ARM64 : ARCH_X86_64);
	/* A walk that starts in a stub then looks for a monitor too. */
	jvm->exports.monitor_entries[0] = (struct binary_symbol){ jvm->code_cache, 4096 };
	invented_damage(&jvm->p, data, size);

	void *instance = hotspot_runtime.attach(&jvm->exports, &jvm->p.process);
	AUTO(vector_deinit) struct buffer frames = { 0 };
	/* The same walks for every input, so that only the input accounts for new coverage. */
	uint64_t state = 0;
	for (unsigned int i = 0; i < WALKS; i++) {
		uint64_t pc = jvm->code_cache + (uint64_t)i % 4 * JVM_BLOCK_SIZE + 256 +
			      fuzz_random(&state) % 40 * 4;
		struct registers registers =
			jvm_registers(jvm, pc, jvm->inner_sp + 8 * (fuzz_random(&state) % 7));
		registers_set(&registers, arch_info(registers.arch)->frame_pointer, jvm->main_fp);
		jvm_walk(jvm, instance, registers, &frames);
		hotspot_runtime.explain_wait(
			instance, &(struct runtime_wait){ .cause = { REASON_CONDVAR, 8 } });
		jvm->p.has_ended = i >= WALKS - 4;
	}
	hotspot_runtime.detach(instance);
	invented_process_deinit(&jvm->p);
}
