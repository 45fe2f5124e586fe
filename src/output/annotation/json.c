#include "output/json/json.h"

#include <inttypes.h>

#include "output/annotation/annotation.h"

static void put_cost(json_t *object, struct annotated_cost cost)
{
	json_put(object, "samples", json_count(cost.samples));
	json_put(object, "weight", json_count(cost.weight));
}

static json_t *instruction_json(const struct annotated_instruction *instruction)
{
	json_t *entry = json_object();
	json_put(entry, "address", json_sprintf("0x%" PRIx64, instruction->address));
	json_put(entry, "text", json_text(instruction->text));
	put_cost(entry, instruction->cost);
	json_put(entry, "file", json_text(instruction->path));
	json_put(entry, "line", json_count_if(instruction->line, instruction->line));
	json_put(entry, "target",
		 instruction->target ? json_sprintf("0x%" PRIx64, instruction->target) :
				       json_null());
	return entry;
}

struct error *annotation_print_json(FILE *stream, const struct annotation *annotation,
				    enum weight_unit unit)
{
	json_auto_t *document = json_document();
	json_put(document, "symbol", json_text(annotation->symbol));
	json_put(document, "dso", json_text(annotation->dso));
	put_cost(document, annotation->cost);
	json_put(document, "unit", json_unit(unit));

	AUTO(vector_deinit) struct hot_lines hot = { 0 };
	annotation_hot_lines(annotation, &hot);
	json_t *lines = json_put(document, "lines", json_array());
	vector_for_each(each, &hot) {
		json_t *entry = json_push(lines, json_object());
		json_put(entry, "file", json_text(each->file->path));
		json_put(entry, "line", json_count(each->line.line));
		put_cost(entry, each->line.cost);
		json_put(entry, "text",
			 json_text(source_text_line(&each->file->text, each->line.line)));
	}
	json_t *instructions = json_put(document, "instructions", json_array());
	vector_for_each(instruction, &annotation->instructions)
		json_push(instructions, instruction_json(instruction));

	json_t *problems = json_put(document, "problems", json_array());
	if (annotation->no_instructions)
		json_push(problems, json_text(annotation->no_instructions->message));
	vector_for_each(file, &annotation->files)
		if (file->text.problem)
			json_push(problems, json_text(file->text.problem));
	return json_print(stream, document);
}
