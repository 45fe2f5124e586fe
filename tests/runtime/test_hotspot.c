#include "runtime/hotspot/vm.h"
#include "tests/runtime/invented_jvm.h"
#include "tests/unit.h"

#define CALLERS "shop.Cart.total:30 shop.Cart.checkout:21 shop.Cart.main:11 "

struct running_jvm {
	struct invented_jvm jvm;
	void *instance;
};

static struct running_jvm *running_jvm_create(enum arch arch)
{
	struct running_jvm *running = NEW(struct running_jvm);
	invented_jvm_init(&running->jvm, arch);
	running->instance = hotspot_runtime.attach(&running->jvm.exports, &running->jvm.p.process);
	return running;
}

static void running_jvm_destroy(struct running_jvm *running)
{
	hotspot_runtime.detach(running->instance);
	invented_process_deinit(&running->jvm.p);
	free(running);
}

DEFINE_RELEASE(running_jvm)

static void assert_walk(struct running_jvm *running, uint64_t pc, uint64_t sp, bool whole,
			const char *expected)
{
	AUTO(vector_deinit) struct buffer frames = { 0 };
	struct registers registers = jvm_registers(&running->jvm, pc, sp);
	bool is_whole = jvm_walk(&running->jvm, running->instance, registers, &frames);
	assert_string_equal(buffer_text(&frames), expected);
	assert_int_equal(is_whole, whole);
}

static void assert_from_body(struct running_jvm *running, bool whole, const char *expected)
{
	assert_walk(running, running->jvm.compiled_code + 32, running->jvm.inner_sp, whole,
		    expected);
}

static void await_next_epoch(void)
{
	usleep(HOTSPOT_EPOCH_NS / 1000);
}

TEST(compiled_inlined_and_interpreted_frames_have_names_and_lines)
{
	static const enum arch arches[] = { ARCH_X86_64, ARCH_ARM64 };
	for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
		AUTO(running_jvm_release) struct running_jvm *running =
			running_jvm_create(arches[i]);
		assert_from_body(running, true,
				 "shop.Cart.total:30 shop.Cart.checkout:21 " CALLERS);
		const struct runtime_functions *functions = &running->jvm.p.functions;
		assert_string_equal(string_text(&functions->strings, functions->list.items->file),
				    "shop/Cart.java");
	}
}

TEST(the_caller_is_found_at_each_step_of_a_prologue_and_an_epilogue)
{
	static const struct {
		enum arch arch;
		unsigned int offset, frame_size;
	} points[] = {
		{ ARCH_X86_64, 0, 8 },
		{ ARCH_X86_64, 7, 8 },
		{ ARCH_X86_64, 8, 16 },
		{ ARCH_X86_64, JVM_EPILOGUE, JVM_FRAME_SIZE },
		{ ARCH_X86_64, JVM_EPILOGUE + 4, 16 },
		{ ARCH_X86_64, JVM_EPILOGUE + 5, 8 },
		{ ARCH_ARM64, 0, 0 },
		{ ARCH_ARM64, 4, 0 },
		{ ARCH_ARM64, 8, JVM_FRAME_SIZE },
		{ ARCH_ARM64, JVM_EPILOGUE, JVM_FRAME_SIZE },
		{ ARCH_ARM64, JVM_EPILOGUE + 4, JVM_FRAME_SIZE },
		{ ARCH_ARM64, JVM_EPILOGUE + 8, 0 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
		AUTO(running_jvm_release) struct running_jvm *running =
			running_jvm_create(points[i].arch);
		assert_walk(running, running->jvm.compiled_code + points[i].offset,
			    running->jvm.outer_sp - points[i].frame_size, true,
			    "shop.Cart.checkout:0 " CALLERS);
	}
}

TEST(a_stub_without_a_frame_counts_for_its_caller)
{
	AUTO(running_jvm_release) struct running_jvm *running = running_jvm_create(ARCH_X86_64);
	assert_walk(running, running->jvm.compiled_code + JVM_BLOCK_SIZE, running->jvm.outer_sp - 8,
		    true, CALLERS);
}

TEST(a_word_that_follows_no_call_is_not_taken_for_a_caller)
{
	AUTO(running_jvm_release) struct running_jvm *running = running_jvm_create(ARCH_X86_64);
	struct invented_jvm *jvm = &running->jvm;
	invented_put(&jvm->p, jvm->outer_sp - 8, jvm->compiled_code + JVM_CALL_RETURN - 4);
	assert_from_body(running, false, "shop.Cart.total:30 shop.Cart.checkout:21 ");
}

TEST(code_and_methods_at_reused_addresses_get_their_new_names)
{
	AUTO(running_jvm_release) struct running_jvm *running = running_jvm_create(ARCH_X86_64);
	struct invented_jvm *jvm = &running->jvm;
	assert_from_body(running, true, "shop.Cart.total:30 shop.Cart.checkout:21 " CALLERS);
	uint64_t pay = jvm_method(jvm, "pay", 40);
	jvm_compile(jvm, pay, pay, 2);
	jvm_set(jvm, jvm->class, VM_CLASS_NAME, jvm_symbol(jvm, "Till$$Lambda$7+0x0800c01"));
	await_next_epoch();
	assert_from_body(running, true,
			 "Till$$Lambda.pay:40 Till$$Lambda.pay:41 Till$$Lambda.pay:40 "
			 "Till$$Lambda.pay:41 Till$$Lambda.main:11 ");
}

TEST(what_was_read_stands_after_the_process_has_ended)
{
	AUTO(running_jvm_release) struct running_jvm *running = running_jvm_create(ARCH_X86_64);
	assert_from_body(running, true, "shop.Cart.total:30 shop.Cart.checkout:21 " CALLERS);
	running->jvm.p.has_ended = true;
	await_next_epoch();
	assert_from_body(running, true, "shop.Cart.total:30 shop.Cart.checkout:21 " CALLERS);
}

TEST(an_old_version_gives_no_frames_and_is_named)
{
	AUTO(running_jvm_release) struct running_jvm *running = running_jvm_create(ARCH_X86_64);
	jvm_set(&running->jvm, 0, VM_VERSION, 9);
	assert_from_body(running, false, "");
	assert_true(text_starts_with(running->jvm.p.process.problem, "Java 9 "));
}

TEST(a_version_that_lacks_a_field_gives_no_frames_and_is_named)
{
	AUTO(running_jvm_release) struct running_jvm *running = running_jvm_create(ARCH_X86_64);
	struct invented_jvm *jvm = &running->jvm;
	jvm_set(jvm, 0, VM_VERSION, 99);
	*(char *)memmem(jvm->p.memory, INVENTED_SIZE, "_segmap", 7) = 'X';
	assert_from_body(running, false, "");
	assert_string_equal(jvm->p.process.problem,
			    "Java 99: this JVM does not describe its CodeHeap::_segmap");
}

RUN_TESTS(cmocka_unit_test(compiled_inlined_and_interpreted_frames_have_names_and_lines),
	  cmocka_unit_test(the_caller_is_found_at_each_step_of_a_prologue_and_an_epilogue),
	  cmocka_unit_test(a_stub_without_a_frame_counts_for_its_caller),
	  cmocka_unit_test(a_word_that_follows_no_call_is_not_taken_for_a_caller),
	  cmocka_unit_test(code_and_methods_at_reused_addresses_get_their_new_names),
	  cmocka_unit_test(what_was_read_stands_after_the_process_has_ended),
	  cmocka_unit_test(an_old_version_gives_no_frames_and_is_named),
	  cmocka_unit_test(a_version_that_lacks_a_field_gives_no_frames_and_is_named))
