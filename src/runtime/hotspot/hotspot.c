#include "runtime/hotspot/hotspot.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/step.h"

static void *detect(const struct binary *binary)
{
	return hotspot_find_exports(binary);
}

static void *attach(const void *detected, struct runtime_process *process)
{
	struct hotspot *vm = NEW(struct hotspot);
	vm->process = process;
	vm->exports = detected;
	return vm;
}

static void detach(void *instance)
{
	struct hotspot *vm = instance;
	hotspot_forget_blobs(vm);
	hotspot_forget_methods(vm);
	hotspot_forget_locks(vm);
	vector_deinit(&vm->interpreter.code);
	vector_deinit(&vm->interpreter.entries);
	free(vm);
}

/* The JVM's tables are filled in by the time that it runs generated code, but not when mapped. */
static enum unwind_step_result step(void *instance, struct unwind_step *frame)
{
	struct hotspot *vm = instance;
	if (vm->state == HOTSPOT_UNREAD)
		vm->state = hotspot_layout_read(vm->exports, vm->process, &vm->layout) ?
				    HOTSPOT_READY :
				    HOTSPOT_UNREADABLE;
	if (vm->state != HOTSPOT_READY || frame->registers.arch != vm->process->binary->arch ||
	    (!vm->heap_count && !hotspot_read_heaps(vm)))
		return UNWIND_STEP_DECLINED;
	vm->epoch = 1 + clock_now_ns() / HOTSPOT_EPOCH_NS;
	return hotspot_step(vm, frame);
}

static void read_stack(void *instance, const struct runtime_sample *sample,
		       struct runtime_stack *out)
{
	struct hotspot *vm = instance;
	for (uint32_t i = 0; i < sample->native_count; i++) {
		/* Another runtime in the process may have left the note. */
		if (!hotspot_find_heap(vm, sample->native[i].pc))
			continue;
		for (uint64_t id = sample->native[i].note; id && id <= vm->frames.count;) {
			const struct java_frame *frame = &vm->frames.items[id - 1];
			vector_push(&out->frames, { frame->function, frame->line, i });
			id = frame->caller;
		}
	}
	hotspot_find_wanted_lock(vm, sample, out);
}

static void explain_wait(void *instance, struct runtime_wait *wait)
{
	hotspot_explain_wait(instance, wait);
}

static bool is_library(const char *function, const char *file)
{
	return text_starts_with(function, "java.") || text_starts_with(function, "jdk.internal.") ||
	       text_starts_with(function, "sun.");
}

#define COLLECTING "[garbage collection]"
#define PAUSED "[garbage collection pause]"
#define COMPILING "[JIT compilation]"
#define LOADING "[class loading]"

static const struct runtime_clue native_clues[] = {
	/* `synchronized`, and taking the monitor back after Object.wait(). */
	{ "ObjectMonitor::enter", REASON_MUTEX },
	{ "ObjectMonitor::EnterI", REASON_MUTEX },
	{ "ObjectMonitor::ReenterI", REASON_MUTEX },
	{ "ObjectMonitor::reenter_internal", REASON_MUTEX },

	/* The collectors' threads, which are idle whenever they wait. */
	{ "ConcurrentGCThread::run", REASON_PARKED, COLLECTING },
	{ "WorkerThread::run", REASON_PARKED, COLLECTING },
	{ "GangWorker::", REASON_PARKED, COLLECTING },
	{ "GCTaskThread::run", REASON_PARKED, COLLECTING },
	{ COLLECTING, REASON_PARKED },
	/* Pauses, in the VM thread and in the thread that ran out of room. */
	{ "VM_G1", REASON_NONE, PAUSED },
	{ "VM_GenCollect", REASON_NONE, PAUSED },
	{ "VM_Serial", REASON_NONE, PAUSED },
	{ "VM_Parallel", REASON_NONE, PAUSED },
	{ "VM_Shenandoah", REASON_NONE, PAUSED },
	{ "VM_ZOperation", REASON_NONE, PAUSED },
	{ "VM_CollectFor", REASON_NONE, PAUSED },
	{ "G1CollectedHeap::do_collection_pause", REASON_NONE, PAUSED },
	{ "G1CollectedHeap::attempt_allocation_slow", REASON_NONE, PAUSED },
	{ "G1CollectedHeap::attempt_allocation_humongous", REASON_NONE, PAUSED },
	{ "GenCollectedHeap::mem_allocate_work", REASON_NONE, PAUSED },
	{ "SerialHeap::mem_allocate_work", REASON_NONE, PAUSED },
	{ "ParallelScavengeHeap::mem_allocate", REASON_NONE, PAUSED },
	{ "JVM_GC", REASON_NONE, PAUSED },
	{ "SafepointSynchronize::block", REASON_NONE, "[safepoint]" },

	{ "CompileBroker::compiler_thread_loop", REASON_PARKED, COMPILING },
	{ COMPILING, REASON_PARKED },
	{ "SystemDictionary::resolve_instance_class_or_null", REASON_NONE, LOADING },
	{ "KlassFactory::create_from_stream", REASON_NONE, LOADING },
	{ "InstanceKlass::link_class_impl", REASON_NONE, LOADING },

	/* The JVM's other threads, with nothing to do. */
	{ "VMThread::wait_for_operation", REASON_PARKED },
	{ "VMThread::loop", REASON_PARKED },
	{ "WatcherThread::", REASON_PARKED },
	{ "ServiceThread::service_thread_entry", REASON_PARKED },
	{ "NotificationThread::notification_thread_entry", REASON_PARKED },
	{ "MonitorDeflationThread::monitor_deflation_thread_entry", REASON_PARKED },
	{ "NMethodSweeper::sweeper_loop", REASON_PARKED },
	{ "check_pending_signals", REASON_PARKED },
	{ "Threads::destroy_vm", REASON_JOIN },
	{ 0 },
};

/* Whatever else parks a thread is taken for the condition variable that it is made of. */
static const struct runtime_clue language_clues[] = {
	{ "java.util.concurrent.locks.ReentrantLock.", REASON_MUTEX },
	{ "java.util.concurrent.locks.ReentrantReadWriteLock$", REASON_RWLOCK },
	{ "java.util.concurrent.locks.StampedLock.", REASON_RWLOCK },
	{ "java.util.concurrent.Semaphore.", REASON_SEMAPHORE },
	{ "java.util.concurrent.CyclicBarrier.await", REASON_BARRIER },
	{ "java.util.concurrent.Phaser.internalAwaitAdvance", REASON_BARRIER },
	{ "java.util.concurrent.CountDownLatch.await", REASON_LATCH },
	{ "java.util.concurrent.FutureTask.awaitDone", REASON_LATCH },
	{ "java.util.concurrent.CompletableFuture$Signaller.block", REASON_LATCH },
	{ "java.lang.Thread.sleep", REASON_SLEEP },
	{ "java.lang.Thread.join", REASON_JOIN },
	{ "java.util.concurrent.ThreadPoolExecutor.getTask", REASON_PARKED },
	{ "java.util.concurrent.ForkJoinPool.awaitWork", REASON_PARKED },
	{ "java.lang.ref.Reference.waitForReferencePendingList", REASON_PARKED },
	{ "java.lang.ref.ReferenceQueue.remove", REASON_PARKED },
	{ 0 },
};

const struct runtime hotspot_runtime = {
	.name = "[java]",
	.detect = detect,
	.attach = attach,
	.detach = detach,
	.step = step,
	.read_stack = read_stack,
	.explain_wait = explain_wait,
	.is_library = is_library,
	.own_heap = "Java",
	.generates_code = true,
	.native_clues = native_clues,
	.language_clues = language_clues,
};
