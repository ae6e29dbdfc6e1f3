#include "daemon/symbols/jit_map.h"

#include <ctype.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "daemon/base/log.h"
#include "daemon/binary/jit_file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* Lines that repeat a name leave an address undecided, so their comparisons need a limit. */
#define REPEATS_PER_ADDRESS 256

/* The part of a line that is still to be read. */
struct line {
	const uint8_t *at, *end;
};

static void line_trim(struct line *line)
{
	while (line->at < line->end && isspace(line->at[0]))
		line->at++;
	while (line->at < line->end && isspace(line->end[-1]))
		line->end--;
}

/* Reads a hexadecimal number, and the space that must follow it. */
static bool number_take(struct line *line, uint64_t *number)
{
	if (line->end - line->at > 2 && line->at[0] == '0' && tolower(line->at[1]) == 'x')
		line->at += 2;

	const uint8_t *first = line->at;

	for (*number = 0; line->at < line->end && isxdigit(*line->at) && !(*number >> 60);
	     line->at++)
		*number = *number << 4 |
			  (*line->at <= '9' ? *line->at - '0' : tolower(*line->at) - 'a' + 10);
	if (line->at == first || line->at == line->end || !isblank(*line->at))
		return false;
	line_trim(line);
	return true;
}

struct matcher {
	const uint64_t *addresses;
	struct symbol_match *matches;
	size_t count;
	/* Leads from each address past those whose names no earlier line can change. */
	size_t *skip_to;
	size_t comparisons_left;
};

/* Finds the first undecided address from @index on, and compresses the path as union-find does. */
static size_t first_undecided(size_t *skip_to, size_t index)
{
	while (skip_to[index] != index)
		index = skip_to[index] = skip_to[skip_to[index]];
	return index;
}

static void line_apply(struct matcher *matcher, uint64_t start, uint64_t size, struct line name,
		       bool is_old)
{
	const char *text = (const char *)name.at;
	size_t length = MIN(name.end - name.at, MAX_SYMBOL_LENGTH);
	size_t i = first_not_below(matcher->addresses, matcher->count, start);

	matcher->comparisons_left++;
	for (; (i = first_undecided(matcher->skip_to, i)) < matcher->count &&
	       matcher->addresses[i] - start < size;
	     i++) {
		struct symbol_match *match = &matcher->matches[i];
		bool is_ambiguous = match->name &&
				    (!matcher->comparisons_left || strlen(match->name) != length ||
				     memcmp(match->name, text, length) != 0);

		if (!match->name)
			*match = (struct symbol_match){ .name = allocated(strndup(text, length)),
							.start = start,
							.size = size };
		else if (is_ambiguous)
			free(take_replacing(match->name, allocated(strdup(AMBIGUOUS_NAME))));
		else
			matcher->comparisons_left--;
		if (is_old || is_ambiguous)
			matcher->skip_to[i] = i + 1;
	}
}

/* The map is read backwards, so that an address can be skipped once later lines have decided it. */
size_t jit_map_match(struct span text, size_t old_size, const uint64_t *addresses, size_t count,
		     struct symbol_match *matches)
{
	scoped_free size_t *skip_to = new_array(size_t, count + 1);
	struct matcher matcher = { addresses, matches, count, skip_to,
				   REPEATS_PER_ADDRESS * count };
	const uint8_t *first = text.data;
	size_t malformed = 0;

	for (size_t i = 0; i <= count; i++)
		skip_to[i] = i;
	if (text.size >= strlen(BYTE_ORDER_MARK) &&
	    !memcmp(text.data, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text = span_from(&text, text.address + strlen(BYTE_ORDER_MARK));
	while (text.size) {
		const uint8_t *newline = memrchr(text.data, '\n', text.size);
		struct line line = { newline ? newline + 1 : text.data, text.data + text.size };
		uint64_t start, size;

		text.size = newline ? newline - text.data : 0;
		line_trim(&line);
		if (line.at == line.end)
			continue;
		if (!number_take(&line, &start) || !number_take(&line, &size) ||
		    size > UINT64_MAX - start || memchr(line.at, '\0', line.end - line.at)) {
			malformed++;
			continue;
		}
		line_apply(&matcher, start, size, line, (size_t)(line.end - first) <= old_size);
	}
	return malformed;
}

bool jit_symbols_find(const struct image *image, uint64_t since, const uint64_t *addresses,
		      size_t count, struct symbol_match *matches)
{
	int fd = image->jit ? jit_file_current(image->jit) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;

	/* If the file shrinks meanwhile, the handler in elf_file.c puts zeros in its place. */
	size_t size = status.st_size;
	size_t skipped =
		size > MAX_JIT_MAP_SIZE ? (size - MAX_JIT_MAP_SIZE) & -(size_t)getpagesize() : 0;
	uint8_t *mapping = mmap(NULL, size - skipped, PROT_READ, MAP_PRIVATE, fd, (off_t)skipped);

	if (mapping == MAP_FAILED)
		return false;

	struct span text = { mapping, size - skipped, 0 };
	const char *path = jit_file_path(image->jit);

	if (skipped) {
		const uint8_t *newline = memchr(text.data, '\n', text.size);

		text = span_from(&text, newline ? (size_t)(newline - text.data) : text.size);
		log_warning("%s is over %d MiB, so only its end is read; older code has no names",
			    path, MAX_JIT_MAP_SIZE >> 20);
	}

	size_t old_size = jit_file_size_at(image->jit, since), start = size - text.size;
	size_t malformed =
		jit_map_match(text, old_size - MIN(old_size, start), addresses, count, matches);

	if (malformed)
		log_warning(
			"skipped %zu malformed line%s of %s; each must be START SIZE NAME, in hexadecimal",
			malformed, malformed == 1 ? "" : "s", path);
	munmap(mapping, size - skipped);
	return true;
}
