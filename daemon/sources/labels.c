#include "daemon/sources/labels.h"

void label_pack(struct bytes *buffer, struct sample_label label)
{
	bytes_append_string(buffer, label.key);
	bytes_append_string(buffer, label.text ?: "");
	bytes_append_string(buffer, label.unit ?: "");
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
