/* The rules are in Pyroscope's api/model/labelset and pkg/validation, and in dskit's tenant. */
#include "daemon/ingest_names.h"

#include <ctype.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS

#define LABEL_NAME_MAX 1024
#define LABEL_VALUE_MAX 2048
#define TENANT_MAX 150
/* The server allows 30, of which five are the service's name and what it adds itself. */
#define LABELS_MAX 25

static bool is_made_of(const char *text, const char *characters, size_t most)
{
	return *text && !text[strspn(text, characters)] && strlen(text) <= most;
}

struct error *ingest_check_service(const char *service)
{
	if (is_made_of(service, WORD "./-", LABEL_VALUE_MAX - strlen(LATE_SUFFIX)))
		return NULL;
	return error_usage(
		"--service: Pyroscope would refuse '%.80s': use letters, digits and _ . / -, up to %zu of them",
		service, LABEL_VALUE_MAX - strlen(LATE_SUFFIX));
}

struct error *ingest_check_tenant(const char *tenant)
{
	if (is_made_of(tenant, WORD "!-.*'()", TENANT_MAX) && !text_equal(tenant, ".") &&
	    !text_equal(tenant, ".."))
		return NULL;
	return error_usage(
		"--tenant: Pyroscope takes up to %d letters, digits and ! - _ . * ' ( ), and no blank or control character",
		TENANT_MAX);
}

/* The API has no escapes within a name, and trims the blanks around a value. */
static bool is_label_value(const char *text)
{
	AUTO(vector_deinit) struct buffer printable = { 0 };
	text_append_printable(&printable, text);
	return text[strspn(text, " ")] && strlen(text) <= LABEL_VALUE_MAX &&
	       !strpbrk(text, "{},=\"") && text_equal(buffer_text(&printable), text);
}

static bool has_label(struct buffer *labels, const char *name)
{
	AUTO(mem_free) char *key = string_format(",%s=", name);
	return strstr(buffer_text(labels), key);
}

static struct error *append_label(struct buffer *out, const char *label)
{
	size_t length = strcspn(label, "=");
	AUTO(mem_free) char *name = string_copy_n(label, length);
	if (!label[length] || !is_made_of(name, WORD, LABEL_NAME_MAX) ||
	    isdigit((unsigned char)*name) || !is_label_value(label + length + 1))
		return error_usage(
			"--label: '%.80s' is not NAME=VALUE, with a name of letters, digits and _, and a value of up to %d bytes of UTF-8 without { } , = \"",
			label, LABEL_VALUE_MAX);
	if (text_starts_with(name, "__") || text_equal(name, "pyroscope_spy"))
		return error_usage("--label: Pyroscope keeps the name %s for itself", name);
	if (text_equal(name, "service_name"))
		return error_usage("--label: service_name is set by --service");
	if (has_label(out, name))
		return error_usage("--label: %s is given twice", name);
	buffer_printf(out, ",%s", label);
	return NULL;
}

struct error *ingest_format_labels(const struct text_list *labels, struct buffer *out)
{
	AUTO(vector_deinit) struct buffer given = { 0 };
	vector_for_each(label, labels)
		TRY(append_label(&given, *label));

	char host[256] = "";
	gethostname(host, sizeof(host) - 1);
	AUTO(mem_free) char *uid = string_format("%u", geteuid());
	const char *const defaults[][2] = { { "host", host }, { "user", getenv("USER") ?: uid } };
	size_t count = labels->count;
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
		if (has_label(&given, defaults[i][0]) || !is_label_value(defaults[i][1]))
			continue;
		buffer_printf(out, ",%s=%s", defaults[i][0], defaults[i][1]);
		count++;
	}
	if (count > LABELS_MAX)
		return error_usage("--label: Pyroscope has room for %d, with host and user",
				   LABELS_MAX);
	buffer_append_text(out, buffer_text(&given));
	return NULL;
}

char *ingest_sample_type(const char *measure)
{
	char *type = string_format("%s%s", isdigit((unsigned char)*measure) ? "_" : "", measure);
	for (char *at = type; *(at += strspn(at, WORD));)
		*at = '_';
	return type;
}
