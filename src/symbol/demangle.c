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
static bool try_demangler(demangler *demangle, const char *name, struct buffer *out)
{
	struct sink sink = { .out = out, .limit = out->count + DEMANGLED_MAX };
	if (setjmp(sink.full)) {
		buffer_append_text(out, "...");
		return true;
	}
	if (demangle(name, DMGL_NO_OPTS, sink_append, &sink))
		return true;
	out->count = sink.limit - DEMANGLED_MAX;
	return false;
}

void demangle_append(struct buffer *out, const char *name)
{
	const char *version = name[0] ? strchr(name + 1, '@') : NULL;
	AUTO(mem_free) char *bare =
		string_copy_n(name, version ? (size_t)(version - name) : strlen(name));
	cut_clone_suffix(bare);
	/* Rust's older scheme is also valid C++, so it goes first. */
	if (!name_is_mangled(bare) || (!try_demangler(rust_demangle_callback, bare, out) &&
				       !try_demangler(cplus_demangle_v3_callback, bare, out)))
		buffer_append_text(out, bare);
}

const char *demangle_intern(struct string_table *strings, const char *name)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	demangle_append(&text, name);
	return string_keep(strings, buffer_text(&text));
}
