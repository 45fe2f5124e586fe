#include "runtime/v8/outline.h"

#include "base/search.h"

#define NESTING_MAX 4096

struct word {
	uint32_t start, end;
};

struct bracket {
	uint16_t closer; /* '`' for the brace of a template's substitution */
	uint32_t class_name; /* if it is the body of a class */
	uint32_t coming_class; /* whose body the next brace within it opens */
};

/* Enough of a lexer to pair brackets. */
struct lexer {
	const uint16_t *text;
	uint32_t size, at;
	VECTOR(struct bracket) open; /* the first stands for the whole source */
	struct word word; /* the last */
	uint16_t previous; /* the last token's last character, or 'a' for a word */
	bool unpaired;
	struct outline *outline;
	struct string_table *names;
};

static bool ends_line(uint16_t c)
{
	return c == '\n' || c == '\r' || c == 0x2028 || c == 0x2029;
}

static bool is_blank(uint16_t c)
{
	return c <= ' ' || c == 0xa0 || c == 0xfeff || ends_line(c);
}

static bool is_in_word(uint16_t c)
{
	return (unsigned int)(c | 0x20) - 'a' < 26 || (unsigned int)c - '0' < 10 || c == '_' ||
	       c == '$' || c == '#' || (c >= 0x80 && !is_blank(c));
}

static uint16_t peek(const struct lexer *lexer)
{
	return lexer->at < lexer->size ? lexer->text[lexer->at] : 0;
}

static bool word_is(const struct lexer *lexer, struct word word, const char *text)
{
	while (word.start < word.end && *text && lexer->text[word.start] == *text)
		word.start++, text++;
	return word.start == word.end && !*text;
}

/* Empty if no word is next. */
static struct word take_word(struct lexer *lexer)
{
	while (lexer->at < lexer->size && is_blank(peek(lexer)))
		lexer->at++;
	uint32_t start = lexer->at;
	while (is_in_word(peek(lexer)))
		lexer->at++;
	return (struct word){ start, lexer->at };
}

/* A class without a name has that of what it is assigned to. */
static void read_word(struct lexer *lexer)
{
	struct word before = lexer->word;
	lexer->word = take_word(lexer);
	if (!word_is(lexer, lexer->word, "class") || lexer->previous == '.')
		return;
	struct word name = take_word(lexer);
	if (name.start == name.end || word_is(lexer, name, "extends")) {
		if (lexer->previous != '=')
			return;
		name = before;
	}
	AUTO(mem_free) char *text =
		v8_text_to_utf8(lexer->text + name.start, name.end - name.start);
	vector_last(&lexer->open)->coming_class = string_intern(lexer->names, text);
}

static void mark_innermost(struct lexer *lexer)
{
	uint32_t name = vector_last(&lexer->open)->class_name;
	typeof(lexer->outline->marks) *marks = &lexer->outline->marks;
	if (name != (marks->count ? vector_last(marks)->name : 0))
		vector_push(marks, { lexer->at, name });
}

static void open_bracket(struct lexer *lexer, uint16_t closer)
{
	struct bracket bracket = { closer }, *outer = vector_last(&lexer->open);
	if (closer == '}') {
		bracket.class_name = outer->coming_class;
		outer->coming_class = 0;
	}
	lexer->unpaired |= vector_push(&lexer->open, bracket) - lexer->open.items > NESTING_MAX;
	mark_innermost(lexer);
}

/* To the end of a string or a regular expression, or to a template's next substitution. */
static void skip_literal(struct lexer *lexer, uint16_t quote)
{
	bool in_set = false;
	while (lexer->at < lexer->size) {
		uint16_t c = lexer->text[lexer->at++];
		if (c == '\\') {
			lexer->at += peek(lexer) == '\r' ? 2 : 1;
		} else if (quote == '/' && (c == '[' || c == ']')) {
			in_set = c == '[';
		} else if (quote == '`' && c == '$' && peek(lexer) == '{') {
			lexer->at++;
			open_bracket(lexer, '`');
			lexer->previous = '{';
			return;
		} else if ((c == quote && !in_set) || (c == '\n' && quote != '`')) {
			break;
		}
	}
	lexer->previous = '"';
}

static void close_bracket(struct lexer *lexer, uint16_t closer)
{
	uint16_t expected = vector_last(&lexer->open)->closer;
	bool resumes_template = expected == '`' && closer == '}';
	if (expected != closer && !resumes_template) {
		lexer->unpaired = true;
		return;
	}
	lexer->open.count--;
	mark_innermost(lexer);
	if (resumes_template)
		skip_literal(lexer, '`');
}

static void skip_comment(struct lexer *lexer, bool is_block)
{
	for (uint16_t last = 0; lexer->at < lexer->size;) {
		uint16_t c = lexer->text[lexer->at++];
		if (is_block ? last == '*' && c == '/' : ends_line(c))
			return;
		last = c;
	}
}

/* Only a parser can be sure. After a wrong answer the brackets seldom pair up. */
static bool slash_divides(const struct lexer *lexer)
{
	static const char *const keywords[] = { "return", "typeof", "case",  "in",    "of",
						"void",	  "else",   "yield", "await", "throw" };
	if (lexer->previous != 'a')
		return lexer->previous == ')' || lexer->previous == ']' || lexer->previous == '"';
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (word_is(lexer, lexer->word, keywords[i]))
			return false;
	return true;
}

static void read_token(struct lexer *lexer)
{
	if (is_in_word(peek(lexer))) {
		read_word(lexer);
		lexer->previous = 'a';
		return;
	}
	uint16_t c = lexer->text[lexer->at++];
	if (is_blank(c))
		return;
	if (c == '/' && (peek(lexer) == '/' || peek(lexer) == '*')) {
		skip_comment(lexer, lexer->text[lexer->at++] == '*');
		return;
	}
	bool is_literal = c == '"' || c == '\'' || c == '`' || (c == '/' && !slash_divides(lexer));
	lexer->previous = c;
	if (is_literal)
		skip_literal(lexer, c);
	else if (c == '(' || c == '[' || c == '{')
		open_bracket(lexer, c == '(' ? ')' : c + 2);
	else if (c == ')' || c == ']' || c == '}')
		close_bracket(lexer, c);
}

void outline_init(struct outline *outline, const struct v8_text *source, struct string_table *names)
{
	*outline = (struct outline){ 0 };
	struct lexer lexer = { source->items, (uint32_t)source->count, .outline = outline,
			       .names = names };
	if (!lexer.size)
		return;
	vector_push(&outline->line_starts, 0);
	for (uint32_t i = 0; i + 1 < lexer.size; i++)
		if (ends_line(lexer.text[i]) &&
		    (lexer.text[i] != '\r' || lexer.text[i + 1] != '\n'))
			vector_push(&outline->line_starts, i + 1);

	vector_push(&lexer.open, { 0 });
	if (lexer.size > 1 && lexer.text[0] == '#' && lexer.text[1] == '!')
		skip_comment(&lexer, false);
	while (lexer.at < lexer.size && !lexer.unpaired)
		read_token(&lexer);
	if (lexer.unpaired || lexer.open.count != 1)
		vector_deinit(&outline->marks);
	vector_deinit(&lexer.open);
}

void outline_deinit(struct outline *outline)
{
	vector_deinit(&outline->line_starts);
	vector_deinit(&outline->marks);
}

uint32_t outline_line(const struct outline *outline, uint32_t offset)
{
	return (uint32_t)COUNT_LEADING(i, outline->line_starts.count,
				       outline->line_starts.items[i] <= offset);
}

uint32_t outline_class(const struct outline *outline, uint32_t offset)
{
	size_t after =
		COUNT_LEADING(i, outline->marks.count, outline->marks.items[i].offset <= offset);
	return after ? outline->marks.items[after - 1].name : 0;
}
