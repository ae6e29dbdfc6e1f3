#include "daemon/base/options.h"

#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"

int option_refuse(const struct option_use *use, const char *accepted)
{
	return error_set(EINVAL, "%s cannot be \"%s\"; give %s", use->flag, use->value, accepted);
}

int option_check(const struct option_use *use, bool is_valid)
{
	return is_valid ? 0 : option_refuse(use, use->spec->accepted);
}

const char *option_choice(const struct option_spec *spec, size_t index)
{
	if (spec->choice_name)
		return spec->choice_name(index);
	return spec->choices ? spec->choices[index] : NULL;
}

int option_choose(const struct option_use *use)
{
	scoped_free char *accepted = NULL;
	const char *choice;

	for (int i = 0; (choice = option_choice(use->spec, i)); i++) {
		if (!strcasecmp(use->value, choice))
			return i;
		text_add_alternative(&accepted, choice);
	}
	return option_refuse(use, accepted ?: "");
}

int option_set_true(const struct option_use *use)
{
	*(bool *)use->field = true;
	return 0;
}

int option_set_false(const struct option_use *use)
{
	*(bool *)use->field = false;
	return 0;
}

int option_set_text(const struct option_use *use)
{
	*(const char **)use->field = use->value;
	return option_check(use, strlen(use->value) >= use->spec->min);
}

int option_set_number(const struct option_use *use)
{
	return option_check(use,
			    parse_number(use->value, use->spec->min, use->spec->max, use->field));
}

int option_set_size(const struct option_use *use)
{
	return option_check(use,
			    parse_size(use->value, use->spec->min, use->spec->max, use->field));
}

int option_set_duration(const struct option_use *use)
{
	uint64_t *duration = use->field;

	if (parse_duration(use->value, duration) && *duration >= use->spec->min &&
	    *duration <= use->spec->max)
		return 0;
	return option_refuse(use, duration_wanted(use->value, use->spec->accepted));
}

int option_set_choice(const struct option_use *use)
{
	int index = option_choose(use);

	if (index < 0)
		return index;
	*(unsigned int *)use->field = index;
	return 0;
}

int option_append_text(const struct option_use *use)
{
	ARRAY(const char *) texts;

	/* Every ARRAY() is a type of its own, so the field is copied and not cast. */
	memcpy(&texts, use->field, sizeof(texts));
	array_append(&texts, use->value);
	memcpy(use->field, &texts, sizeof(texts));
	return 0;
}

static void rows_add(struct option_list *list, const struct option_spec *including)
{
	for (const struct option_spec *next = including->include;
	     next && (next->name || next->heading || next->include); next++) {
		struct option_spec row = *next;

		row.offset = including->offset + (including->parse ? 0 : row.offset);
		row.parse = including->parse ?: row.parse;
		if (row.include)
			rows_add(list, &row);
		else
			array_append(list, row);
	}
}

struct option_list option_list_make(const struct option_spec *table)
{
	struct option_list list = { 0 };

	rows_add(&list, &(struct option_spec){ .include = table });
	return list;
}
