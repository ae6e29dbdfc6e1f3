#include "daemon/sources/labels.h"

static void bytes_append(struct label_buffer *buffer, const void *bytes, size_t size)
{
	memcpy(array_extend(buffer, size), bytes, size);
}

void label_pack(struct label_buffer *buffer, struct sample_label label)
{
	const char *strings[] = { label.key, label.text ?: "", label.unit ?: "" };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		bytes_append(buffer, strings[i], strlen(strings[i]) + 1);
	bytes_append(buffer, &label.number, sizeof(label.number));
}

/* Takes a string off *@next. An empty one stands for none. */
static const char *string_take(const char **next)
{
	const char *text = take_replacing(*next, *next + strlen(*next) + 1);

	return *text ? text : NULL;
}

bool label_unpack(struct span *packed, struct sample_label *label)
{
	const char *start = (const char *)packed->data, *next = start;

	if (!packed->size)
		return false;
	label->key = string_take(&next);
	label->text = string_take(&next);
	label->unit = string_take(&next);
	memcpy(&label->number, next, sizeof(label->number));
	next += sizeof(label->number);
	packed->data += next - start;
	packed->size -= next - start;
	return true;
}
