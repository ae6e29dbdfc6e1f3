#include "daemon/profile/profile.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/base/bytes.h"
#include "daemon/base/text.h"

#define BASE_PREFIX "base: "

struct profile *profile_new(void)
{
	struct profile *profile = new_object(struct profile);

	profile_add_string(profile, "");
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_deinit(&profile->strings);
	intern_deinit(&profile->mappings);
	intern_deinit(&profile->functions);
	intern_deinit(&profile->locations);
	intern_deinit(&profile->label_sets);
	intern_deinit(&profile->samples);
	free(profile->sample_types.items);
	free(profile->comments.items);
	free(profile->values.items);
	free(profile->times.list.items);
	intern_deinit(&profile->times.weights);
	free(profile->scratch.items);
	intern_deinit(&profile->mappings_by_file.keys);
	free(profile->mappings_by_file.first.items);
	free(profile);
}

/*
 * Tells whether @text is ASCII. It tests eight bytes at a time, because a profile
 * may hold many long C++ names.
 */
static bool is_ascii(const char *text, size_t size)
{
	uint64_t bits = 0, word;
	size_t i = 0;

	for (; i + sizeof(word) <= size; i += sizeof(word)) {
		memcpy(&word, text + i, sizeof(word));
		bits |= word;
	}
	for (; i < size; i++)
		bits |= (uint8_t)text[i];
	return !(bits & UINT64_C(0x8080808080808080));
}

string_id profile_add_string(struct profile *profile, const char *text)
{
	text = text ?: "";

	scoped_free char *valid = is_ascii(text, strlen(text)) ? NULL : text_valid_utf8(text);

	return intern_add_string(&profile->strings, valid ?: text);
}

string_id profile_add_text(struct profile *profile, const char *text, size_t size)
{
	scoped_free struct bytes copy = { 0 };

	for (const char *nul; size && (nul = memchr(text, '\0', size)); text = nul + 1) {
		bytes_append(&copy, text, nul - text);
		bytes_append(&copy, "\\x00", strlen("\\x00"));
		size -= nul + 1 - text;
	}
	bytes_append(&copy, text, size);
	array_append(&copy, '\0');
	return profile_add_string(profile, (const char *)copy.items);
}

uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping)
{
	return intern_add(&profile->mappings, &mapping, sizeof(mapping));
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function)
{
	return intern_add(&profile->functions, &function, sizeof(function));
}

/* Interns a header and the array that follows it. */
static uint32_t parts_add(struct profile *profile, struct intern *table, const void *header,
			  size_t header_size, const void *items, size_t items_size)
{
	profile->scratch.count = 0;
	bytes_append(&profile->scratch, header, header_size);
	bytes_append(&profile->scratch, items, items_size);
	return intern_add(table, profile->scratch.items, profile->scratch.count);
}

uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address,
			      const struct profile_line *lines, size_t line_count)
{
	struct profile_location header = { address, mapping, line_count, false };

	return profile_add_location_like(profile, &header, lines);
}

uint32_t profile_add_location_like(struct profile *profile, const struct profile_location *header,
				   const struct profile_line *lines)
{
	return parts_add(profile, &profile->locations, header, sizeof(*header), lines,
			 header->line_count * sizeof(*lines));
}

/*
 * If a name equals its system name and looks like C++, pprof shortens it by cutting out all that is
 * within <> and (). Python's "<module>" and a JIT's "<anonymous>" would vanish.
 */
string_id profile_system_name(const struct profile *profile, string_id name)
{
	const char *text = profile_string(profile, name);
	bool would_be_shortened = strchr(text, '<') ||
				  (strchr(text, '(') && (strchr(text, '[') || strstr(text, "::")));

	return would_be_shortened ? 0 : name;
}

uint32_t profile_add_marker(struct profile *profile, string_id name)
{
	struct profile_function function = { name,
					     .system_name = profile_system_name(profile, name) };
	struct profile_line line = { .function = profile_add_function(profile, function) };

	return profile_add_location(profile, PROFILE_NO_MAPPING, 0, &line, 1);
}

uint32_t profile_add_label_set(struct profile *profile, const struct profile_label *labels,
			       size_t count)
{
	return intern_add(&profile->label_sets, labels, count * sizeof(*labels));
}

uint32_t profile_add_sample(struct profile *profile, uint32_t label_set, const uint32_t *locations,
			    size_t depth, const int64_t *values)
{
	struct profile_sample header = { label_set, depth };
	size_t known = intern_count(&profile->samples), width = profile->sample_types.count;
	uint32_t id = parts_add(profile, &profile->samples, &header, sizeof(header), locations,
				depth * sizeof(*locations));

	if (id == known)
		memset(array_extend(&profile->values, width), 0, width * sizeof(*values));
	for (size_t i = 0; i < width; i++)
		profile_values(profile, id)[i] =
			value_add(profile_values(profile, id)[i], values[i]);
	return id;
}

int64_t profile_sample_count(const struct profile *profile)
{
	int64_t count = 0;

	for (size_t i = 0; i < intern_count(&profile->samples); i++)
		count = value_add(count, profile_values(profile, i)[0]);
	return count;
}

size_t profile_find_type(const struct profile *profile, const char *name)
{
	size_t type = 0;

	while (type < profile->sample_types.count &&
	       strcasecmp(profile_string(profile, profile->sample_types.items[type].type), name) !=
		       0)
		type++;
	return type;
}

size_t profile_default_type(const struct profile *profile)
{
	size_t type = 0;

	while (type + 1 < profile->sample_types.count &&
	       (!profile->default_sample_type ||
		profile->sample_types.items[type].type != profile->default_sample_type))
		type++;
	return type;
}

const struct profile_label *profile_find_label(const struct profile *profile, uint32_t set,
					       const char *key)
{
	size_t count;
	const struct profile_label *labels = profile_labels(profile, set, &count);

	for (size_t i = 0; i < count; i++) {
		if (!strcmp(profile_string(profile, labels[i].key), key))
			return &labels[i];
	}
	return NULL;
}

const char *profile_label_text(const struct profile *profile, const struct profile_label *label,
			       char number[PROFILE_NUMBER_SIZE])
{
	if (label->text)
		return profile_string(profile, label->text);
	snprintf(number, PROFILE_NUMBER_SIZE, "%" PRId64, label->number);
	return number;
}

static bool accounts_parse(struct profile *profile, const char *comment)
{
	if (text_starts_with(comment, BASE_PREFIX))
		return account_parse(&profile->base_account, comment + strlen(BASE_PREFIX));
	return account_parse(&profile->account, comment);
}

void profile_add_comment(struct profile *profile, const char *text)
{
	if (!accounts_parse(profile, text))
		array_append(&profile->comments, profile_add_string(profile, text));
}

void profile_add_comment_id(struct profile *profile, string_id id)
{
	if (!accounts_parse(profile, profile_string(profile, id)))
		array_append(&profile->comments, id);
}

struct account profile_account(const struct profile *profile)
{
	struct account account = profile->account;

	if (!account.start && profile->time > 0) {
		account.start = profile->time;
		account.end = account.start + (profile->duration > 0 ? profile->duration : 0);
	}
	if (!account.longest_period && profile->period > 0)
		account.shortest_period = account.longest_period = profile->period;
	return account;
}

char *profile_account_comments(const struct profile *profile)
{
	char *text;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	account_print(&profile->account, "", out);
	account_print(&profile->base_account, BASE_PREFIX, out);
	fclose(out);
	return allocated(text);
}
