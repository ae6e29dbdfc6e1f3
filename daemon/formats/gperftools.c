/*
 * In words of the program's size: the header 0, 3, 0, the period in microseconds, 0; for each stack
 * its count, its depth and its addresses, leaf first; and the trailer 0, 1, 0. Then the text of
 * /proc/self/maps.
 *
 * The format has no build ids, and a program is often rebuilt after it was profiled. So before a
 * file gives names, it is compared with what the profile does tell: its inode, its age, and whether
 * the return addresses follow calls.
 */
#include "daemon/formats/gperftools.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/base/log.h"
#include "daemon/binary/image.h"
#include "daemon/process/event.h"
#include "daemon/profile/caution.h"
#include "daemon/record/frame_table.h"
#include "daemon/symbols/symbolize.h"
#include "unwind/code_location.h"

enum {
	MAX_REGIONS = 512
}; /* each holds a descriptor */

struct region {
	uint64_t start, end, offset;
	struct file_id file;
	struct image *image;

	bool is_sampled, is_uncertain;
	size_t returns,
		false_returns; /* distinct return addresses, and those that follow no call */
};

struct legacy {
	size_t word;
	ARRAY(struct region) regions;
	struct intern sites;
	ARRAY(uint32_t) stack;
	bool stack_is_uncertain;
};

static size_t word_size(const uint8_t *bytes, size_t size)
{
	for (size_t word = 4; word <= 8; word += 4) {
		struct cursor c = { .data = bytes, .size = size };
		uint64_t count = cursor_uint(&c, word), words = cursor_uint(&c, word);
		uint64_t version = cursor_uint(&c, word);

		if (count == 0 && words == 3 && version == 0 && !c.failed)
			return word;
	}
	return 0;
}

bool gperftools_recognise(const uint8_t *bytes, size_t size)
{
	return word_size(bytes, size);
}

/* Steps over a stack. False at the trailer, and on failure. */
static bool record_next(struct cursor *c, size_t word, int64_t *count, struct cursor *addresses)
{
	*count = (int64_t)cursor_uint(c, word);

	uint64_t depth = cursor_uint(c, word);

	c->failed |= depth > PROFILE_MAX_DEPTH;
	*addresses = *c;
	cursor_limit(addresses, depth * word);
	return cursor_take(c, depth * word) && *count;
}

static struct image *image_get(const struct legacy *legacy, const char *path)
{
	array_for_each(region, &legacy->regions) {
		if (!strcmp(region->image->path, path))
			return image_ref(region->image);
	}

	struct image *image = (*path == '/' ? image_from_file(path) : NULL)
				      ?: image_new(IMAGE_FILE, *path ? path : "[unknown]");

	image->executed = !legacy->regions.count;
	return image;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static void region_parse(struct legacy *legacy, char *line)
{
	char *fields[5], *rest = line, *dash;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!(fields[i] = strtok_r(i ? NULL : line, " ", &rest)))
			return;
	}

	struct region region = { .start = strtoull(fields[0], &dash, 16),
				 .offset = strtoull(fields[2], NULL, 16) };

	if (*dash != '-' || !strchr(fields[1], 'x') || legacy->regions.count == MAX_REGIONS)
		return;
	region.end = strtoull(dash + 1, NULL, 16);

	unsigned int major = strtoul(fields[3], &dash, 16);

	region.file = (struct file_id){ makedev(major, strtoul(dash + (*dash == ':'), NULL, 16)),
					strtoull(fields[4], NULL, 10) };
	region.image = image_get(legacy, rest + strspn(rest, " "));
	array_append(&legacy->regions, region);
}

static void regions_parse(struct legacy *legacy, struct cursor c)
{
	scoped_free char *text = allocated(strndup((const char *)c.data + c.pos, cursor_left(&c)));

	for (char *rest = text; rest;)
		region_parse(legacy, strsep(&rest, "\n"));
}

static struct region *region_find(const struct legacy *legacy, uint64_t address)
{
	array_for_each(region, &legacy->regions) {
		if (address >= region->start && address < region->end)
			return region;
	}
	return NULL;
}

static struct frame site_find(const struct region *region, uint64_t address)
{
	if (!region)
		return (struct frame){ address, NULL, FRAME_NATIVE };

	const GElf_Phdr *segment = image_load(region->image)
					   ? image_segment_at_offset(region->image, region->offset)
					   : NULL;

	address += region->offset - region->start;
	return (struct frame){ address + (segment ? segment->p_vaddr - segment->p_offset : 0),
			       region->image, FRAME_NATIVE };
}

/* Notes which regions have samples, and checks each return address that is not in @seen. */
static void stack_survey(struct legacy *legacy, struct cursor addresses, struct intern *seen)
{
	for (bool is_leaf = true; cursor_left(&addresses); is_leaf = false) {
		uint64_t address = cursor_uint(&addresses, legacy->word);
		struct region *region = region_find(legacy, address - !is_leaf);
		size_t known = intern_count(seen);

		if (!region)
			continue;
		region->is_sampled = true;
		if (is_leaf || intern_add(seen, &address, sizeof(address)) < known)
			continue;

		struct frame frame = site_find(region, address);
		struct code_location site = { &region->image->module, frame.address, false };

		if (site.module->arch) {
			region->returns++;
			region->false_returns += !location_follows_call(&site);
		}
	}
}

/* Why the file at the region's path is not the one that ran; NULL if nothing shows that. */
static const char *region_objection(const struct region *region, uint64_t written)
{
	const struct stat *status = &region->image->status;

	if (written && nanoseconds(status->st_mtim) > written)
		return "is newer than the profile";
	if (status->st_dev == region->file.device && status->st_ino != region->file.inode)
		return "has been replaced";
	/* A few are false in the right file too, such as the return from a signal handler. */
	if (region->false_returns > region->returns / 2)
		return "has other code than was sampled";
	return NULL;
}

static void region_verify(struct region *region, struct profile *profile, uint64_t written)
{
	const struct image *image = region->image;

	if (!region->is_sampled || !image_load(region->image))
		return;

	const char *objection = region_objection(region, written);

	if (objection) {
		struct image *nameless = image_new(IMAGE_FILE, image->path);

		log_warning("%s %s, so its functions have no names; profile the program again",
			    image->path, objection);
		nameless->executed = image->executed;
		image_unref(take_replacing(region->image, nameless));
	} else if (image->status.st_ino != region->file.inode ||
		   nanoseconds(image->status.st_ctim) > written) {
		scoped_free char *text = string_format(
			"%s may not be the file that was profiled, so its names may be wrong",
			image->path);

		region->is_uncertain = true;
		profile_add_caution(
			profile, text,
			"read a gperftools profile from its own file, where it was made");
	}
}

/* Into `legacy->stack`, as ids of sites. */
static void sites_read(struct legacy *legacy, struct cursor addresses)
{
	legacy->stack.count = 0;
	legacy->stack_is_uncertain = false;
	while (cursor_left(&addresses)) {
		/* A return address belongs to the call before it. */
		uint64_t address =
			cursor_uint(&addresses, legacy->word) - (legacy->stack.count > 0);
		const struct region *region = region_find(legacy, address);
		struct frame site = site_find(region, address);

		legacy->stack_is_uncertain |= region && region->is_uncertain;
		array_append(&legacy->stack, intern_add(&legacy->sites, &site, sizeof(site)));
	}
}

static uint32_t labels_add(struct profile *profile, bool is_uncertain)
{
	if (!is_uncertain)
		return profile_add_label_set(profile, NULL, 0);

	struct profile_label label = { .key = profile_add_string(profile, UNCERTAIN_LABEL),
				       .text = profile_add_string(profile, UNCERTAIN_BINARY) };

	return profile_add_label_set(profile, &label, 1);
}

static uint32_t *sites_name(const struct legacy *legacy, struct profile *profile)
{
	size_t count = intern_count(&legacy->sites);
	uint32_t *locations = new_array(uint32_t, count);

	symbolize(profile, frame_table_array(&legacy->sites), count,
		  &(struct symbolize_options){ .lines = true }, locations);
	return locations;
}

static struct profile *profile_start(uint64_t microseconds)
{
	struct profile *profile = profile_new();

	profile->period = (int64_t)(microseconds * 1000);
	profile->period_type = (struct value_type){ profile_add_string(profile, "cpu"),
						    profile_add_string(profile, "nanoseconds") };
	array_append(&profile->sample_types,
		     (struct value_type){ profile_add_string(profile, "samples"),
					  profile_add_string(profile, "count") });
	array_append(&profile->sample_types, profile->period_type);
	return profile;
}

static void legacy_deinit(struct legacy *legacy)
{
	array_for_each(region, &legacy->regions)
		image_unref(region->image);
	free(legacy->regions.items);
	free(legacy->stack.items);
	intern_deinit(&legacy->sites);
}

int gperftools_parse(const uint8_t *bytes, size_t size, uint64_t written, struct profile **ret)
{
	scoped(legacy_deinit) struct legacy legacy = { .word = word_size(bytes, size) };
	struct cursor records = { .data = bytes, .size = size, .pos = 3 * legacy.word }, addresses;
	uint64_t microseconds = cursor_uint(&records, legacy.word);
	int64_t count;

	cursor_take(&records, legacy.word);

	struct cursor c = records;

	while (record_next(&c, legacy.word, &count, &addresses))
		continue;
	if (c.failed)
		return error_set(EBADMSG, "it is a gperftools profile that is cut off or corrupt; "
					  "let the program exit normally");

	struct profile *profile = profile_start(microseconds);
	scoped(intern_deinit) struct intern returns = { 0 };

	regions_parse(&legacy, c);
	for (c = records; record_next(&c, legacy.word, &count, &addresses);)
		stack_survey(&legacy, addresses, &returns);
	array_for_each(region, &legacy.regions)
		region_verify(region, profile, written);
	for (c = records; record_next(&c, legacy.word, &count, &addresses);)
		sites_read(&legacy, addresses);

	scoped_free uint32_t *locations = sites_name(&legacy, profile);

	for (c = records; record_next(&c, legacy.word, &count, &addresses);) {
		const int64_t values[] = { count, (int64_t)((uint64_t)count * profile->period) };

		sites_read(&legacy, addresses);
		array_for_each(site, &legacy.stack)
			*site = locations[*site];
		profile_add_sample(profile, labels_add(profile, legacy.stack_is_uncertain),
				   legacy.stack.items, legacy.stack.count, values);
	}
	*ret = profile;
	return 0;
}
