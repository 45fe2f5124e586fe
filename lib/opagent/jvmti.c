/* A JVMTI agent that gives compiled Java methods, with their lines, to libopagent. */
#include <errno.h>
#include <jvmti.h>
#include <jvmticmlr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "opagent.h"

/* What the JVM told of a method. All of it goes back through Deallocate(). */
struct method {
	char *name, *class_signature, *source_file;
	jvmtiLineNumberEntry *lines;
	jint line_count;
};

static op_agent_t agent_of(jvmtiEnv *jvmti)
{
	void *agent = NULL;
	(*jvmti)->GetEnvironmentLocalStorage(jvmti, &agent);
	return agent;
}

static void method_init(struct method *method, jvmtiEnv *jvmti, jmethodID id)
{
	*method = (struct method){ 0 };
	jclass class;
	(*jvmti)->GetMethodName(jvmti, id, &method->name, NULL, NULL);
	(*jvmti)->GetLineNumberTable(jvmti, id, &method->line_count, &method->lines);
	if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) != JVMTI_ERROR_NONE)
		return;
	(*jvmti)->GetClassSignature(jvmti, class, &method->class_signature, NULL);
	(*jvmti)->GetSourceFileName(jvmti, class, &method->source_file);
}

static void method_deinit(struct method *method, jvmtiEnv *jvmti)
{
	void *const parts[] = { method->name, method->class_signature, method->source_file,
				method->lines };
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		(*jvmti)->Deallocate(jvmti, parts[i]);
}

static unsigned int line_at(const struct method *method, jlocation bytecode)
{
	const jvmtiLineNumberEntry *best = method->lines;
	for (const jvmtiLineNumberEntry *each = best; each < method->lines + method->line_count;
	     each++)
		if (each->start_location <= bytecode &&
		    each->start_location >= best->start_location)
			best = each;
	return (unsigned int)best->line_number;
}

static const jvmtiCompiledMethodLoadInlineRecord *inline_record(const void *compile_info)
{
	const jvmtiCompiledMethodLoadRecordHeader *header = compile_info;
	while (header && header->kind != JVMTI_CMLR_INLINE_INFO)
		header = header->next;
	return (const void *)header;
}

/*
 * HotSpot describes the code that ends at each pc, innermost method first. Inlined code gets the
 * line of the call in the outermost, which is the function that the code is named after.
 */
static void write_lines(op_agent_t agent, const struct method *method, const void *code,
			const jvmtiCompiledMethodLoadInlineRecord *record)
{
	/* "Lorg/app/Main;" is compiled from "org/app/Main.java". */
	const char *class = method->class_signature + 1, *slash = strrchr(class, '/');
	char path[1024];
	snprintf(path, sizeof(path), "%.*s%s", slash ? (int)(slash + 1 - class) : 0, class,
		 method->source_file);

	struct debug_line_info *lines = calloc((size_t)record->numpcs, sizeof(*lines));
	size_t count = 0;
	const void *start = code;
	for (jint i = 0; lines && i < record->numpcs; i++) {
		const PCStackInfo *place = &record->pcinfo[i];
		if (place->numstackframes > 0)
			lines[count++] = (struct debug_line_info){
				(unsigned long)start,
				line_at(method, place->bcis[place->numstackframes - 1]), path
			};
		start = place->pc;
	}
	op_write_debug_line_info(agent, code, count, lines);
	free(lines);
}

static void JNICALL method_compiled(jvmtiEnv *jvmti, jmethodID id, jint size, const void *code,
				    jint map_length, const jvmtiAddrLocationMap *map,
				    const void *compile_info)
{
	struct method method;
	method_init(&method, jvmti, id);
	if (method.name && method.class_signature) {
		char name[1024];
		snprintf(name, sizeof(name), "%.*s.%s",
			 (int)strcspn(method.class_signature + 1, ";"), method.class_signature + 1,
			 method.name);
		for (char *slash = name; (slash = strchr(slash, '/'));)
			*slash = '.';
		op_write_native_code(agent_of(jvmti), name, (uintptr_t)code, code,
				     (unsigned int)size);

		const jvmtiCompiledMethodLoadInlineRecord *record = inline_record(compile_info);
		if (record && record->numpcs > 0 && method.source_file && method.line_count > 0)
			write_lines(agent_of(jvmti), &method, code, record);
	}
	method_deinit(&method, jvmti);
}

/* The interpreter, and the JVM's stubs. */
static void JNICALL code_generated(jvmtiEnv *jvmti, const char *name, const void *code, jint size)
{
	op_write_native_code(agent_of(jvmti), name, (uintptr_t)code, code, (unsigned int)size);
}

static jvmtiEnv *subscribe(JavaVM *vm)
{
	jvmtiEnv *jvmti;
	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
		return NULL;
	op_agent_t agent = op_open_agent();
	if (!agent) {
		fprintf(stderr,
			"hotwait's JVMTI agent cannot create its jitdump file: %s. Set JITDUMPDIR "
			"to a folder that may be written and executed.\n",
			strerror(errno));
		return NULL;
	}
	jvmtiCapabilities wanted = { .can_generate_compiled_method_load_events = 1,
				     .can_get_source_file_name = 1,
				     .can_get_line_numbers = 1 };
	jvmtiEventCallbacks callbacks = { .CompiledMethodLoad = method_compiled,
					  .DynamicCodeGenerated = code_generated };
	if ((*jvmti)->SetEnvironmentLocalStorage(jvmti, agent) ||
	    (*jvmti)->AddCapabilities(jvmti, &wanted) ||
	    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)) ||
	    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
					       JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL) ||
	    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
					       JVMTI_EVENT_DYNAMIC_CODE_GENERATED, NULL))
		return NULL;
	return jvmti;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	return subscribe(vm) ? JNI_OK : JNI_ERR;
}

/* In a JVM that is already running, which tells again of the code that it has. */
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
	jvmtiEnv *jvmti = subscribe(vm);
	if (!jvmti)
		return JNI_ERR;
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	return JNI_OK;
}
