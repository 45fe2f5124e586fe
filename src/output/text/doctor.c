#include "output/text/doctor.h"

#include "config.h"
#include "output/json/json.h"

#define STATUS_WIDTH 13
#define ID_WIDTH 16

static const char *const status_names[] = {
	[CHECK_OK] = "ok",
	[CHECK_LIMITED] = "limited",
	[CHECK_UNAVAILABLE] = "unavailable",
};

void diagnosis_print(FILE *stream, const struct diagnosis *diagnosis)
{
	fprintf(stream, "hotwait " HOTWAIT_VERSION " on Linux %s, %s, as %s\n\n",
		diagnosis->system.release, diagnosis->system.machine,
		diagnosis->uid ? "an ordinary user" : "root");
	vector_for_each(check, &diagnosis->checks) {
		fprintf(stream, "%-*s%-*s%s\n", ID_WIDTH, check->id, STATUS_WIDTH,
			status_names[check->status], check->text);
		if (check->remedy)
			fprintf(stream, "%*s%s\n", ID_WIDTH + STATUS_WIDTH, "fix: ", check->remedy);
	}
	if (diagnosis->capture)
		fprintf(stream, "\nRecordings will use the %s method.\n", diagnosis->capture);
	else
		fputs("\nNo method can record here.\n", stream);
}

struct error *diagnosis_print_json(FILE *stream, const struct diagnosis *diagnosis)
{
	json_auto_t *document = json_document();
	json_put(document, "version", json_text(HOTWAIT_VERSION));
	json_put(document, "kernel", json_text(diagnosis->system.release));
	json_put(document, "arch", json_text(diagnosis->system.machine));
	json_put(document, "uid", json_count(diagnosis->uid));
	json_put(document, "capture", json_text(diagnosis->capture));
	json_t *checks = json_put(document, "checks", json_array());
	vector_for_each(check, &diagnosis->checks) {
		json_t *item = json_push(checks, json_object());
		json_put(item, "id", json_text(check->id));
		json_put(item, "status", json_text(status_names[check->status]));
		json_put(item, "text", json_text(check->text));
		json_put(item, "remedy", json_text(check->remedy));
	}
	return json_print(stream, document);
}
