#include "daemon/views/rows/function_copies.h"

#include <string.h>

struct copy_key {
	uint32_t function, mapping;
};

void function_copies_deinit(struct function_copies *copies)
{
	intern_deinit(&copies->keys);
	intern_deinit(&copies->texts);
	free(copies->list.items);
}

struct function_copy *function_copies_add(struct function_copies *copies, uint32_t function,
					  uint32_t mapping)
{
	struct copy_key key = { function, mapping };
	uint32_t id = intern_add(&copies->keys, &key, sizeof(key));

	if (id == copies->list.count)
		array_append(&copies->list, (struct function_copy){ .id = id,
								    .function = function,
								    .mapping = mapping });
	return &copies->list.items[id];
}

bool function_copy_id(const struct function_copies *copies, uint32_t function, uint32_t mapping,
		      uint32_t *id)
{
	return intern_find(&copies->keys, &(struct copy_key){ function, mapping },
			   sizeof(struct copy_key), id);
}

text_id function_copies_add_text(struct function_copies *copies, const char *text, size_t length)
{
	/* The text is copied first, since it may be in the table, which moves when it grows. */
	scoped_free char *cut = allocated(strndup(text, length));

	return intern_add_string(&copies->texts, cut);
}

text_id function_copies_add_string(struct function_copies *copies, const char *text)
{
	return function_copies_add_text(copies, text, strlen(text));
}

text_id function_copies_path_end(struct function_copies *copies, text_id path, unsigned int parts)
{
	const char *text = function_copies_text(copies, path), *start = strchr(text, '\0');

	while (start > text && (start[-1] != '/' || --parts))
		start--;
	return function_copies_add_string(copies, start);
}
