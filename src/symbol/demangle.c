#include "symbol/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"

/* Back-references let a short name stand for gigabytes. */
#define DEMANGLED_MAX 16384

bool name_is_mangled(const char *name)
{
	return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

/* In the Itanium ABI an "L" marks it, after the namespaces: "_ZN4shopL5checkEv". */
bool name_has_internal_linkage(const char *name)
{
	if (!text_starts_with(name, "_Z"))
		return false;
	const char *at = name + 2 + strspn(name + 2, "ZN");
	while (*at >= '1' && *at <= '9') {
		char *identifier;
		size_t length = strtoul(at, &identifier, 10);
		at = identifier + strnlen(identifier, length);
	}
	return *at == 'L' || strstr(name, "_GLOBAL__N_");
}

/* Whether the text is nothing but clone suffixes: ".isra.0", ".part.3.cold", ".llvm.1234". */
static bool is_clone_suffix(const char *text)
{
	static const char *const words[] = { "cold",	 "constprop",  "isra",	 "part",
					     "lto_priv", "llvm",       "__uniq", "localalias",
					     "__part",	 "specialized" };
	while (*text == '.') {
		size_t length = strcspn(++text, ".");
		bool known = length && strspn(text, "0123456789") == length;
		for (size_t i = 0; i < ARRAY_SIZE(words) && !known; i++)
			known = strlen(words[i]) == length && text_starts_with(text, words[i]);
		if (!known)
			return false;
		text += length;
	}
	return true;
}

static void cut_clone_suffix(char *name)
{
	/* Only Rust has dots of its own in a mangled name. In Go's, every dot is its own. */
	char *dot = name[0] ? strchr(name + 1, '.') : NULL;
	while (dot && !is_clone_suffix(dot))
		dot = name_is_mangled(name) ? strchr(dot + 1, '.') : NULL;
	if (dot)
		*dot = '\0';
}

struct sink {
	struct buffer *out;
	size_t limit;
	jmp_buf full;
};

static void sink_append(const char *text, size_t size, void *context)
{
	struct sink *sink = context;
	if (sink->out->count + size > sink->limit)
		longjmp(sink->full, 1);
	buffer_append(sink->out, text, size);
}

typedef int demangler(const char *name, int options, demangle_callbackref append, void *context);

/* libiberty's callback forms keep their state on the stack, so we may jump out of them. */
static bool try_demangler(demangler *demangle, const char *name, int options, struct buffer *out)
{
	struct sink sink = { .out = out, .limit = out->count + DEMANGLED_MAX };
	if (setjmp(sink.full)) {
		buffer_append_text(out, "...");
		return true;
	}
	if (demangle(name, options, sink_append, &sink))
		return true;
	out->count = sink.limit - DEMANGLED_MAX;
	return false;
}

/* Without its version and its clone suffix. The caller frees it. */
static char *bare_name(const char *name)
{
	const char *version = name[0] ? strchr(name + 1, '@') : NULL;
	char *bare = string_copy_n(name, version ? (size_t)(version - name) : strlen(name));
	cut_clone_suffix(bare);
	return bare;
}

void demangle_append(struct buffer *out, const char *name)
{
	AUTO(mem_free) char *bare = bare_name(name);
	/* Rust's older scheme is also valid C++, so it goes first. */
	if (!name_is_mangled(bare) ||
	    (!try_demangler(rust_demangle_callback, bare, DMGL_NO_OPTS, out) &&
	     !try_demangler(cplus_demangle_v3_callback, bare, DMGL_NO_OPTS, out)))
		buffer_append_text(out, bare);
}

const char *demangle_intern(struct string_table *strings, const char *name)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	demangle_append(&text, name);
	return string_keep(strings, buffer_text(&text));
}

const char *demangle_parameters(struct string_table *strings, const char *name)
{
	AUTO(mem_free) char *bare = bare_name(name);
	AUTO(vector_deinit) struct buffer whole = { 0 };
	if (!text_starts_with(bare, "_Z") ||
	    !try_demangler(cplus_demangle_v3_callback, bare, DMGL_PARAMS, &whole))
		return "";
	/* They are the last parentheses, unless the name was cut or is no function's. */
	const char *text = buffer_text(&whole), *end = strrchr(text, ')');
	if (!end || strpbrk(end, ":."))
		return "";
	int depth = 0;
	for (const char *at = end; at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return string_keep(strings, at);
	}
	return "";
}
