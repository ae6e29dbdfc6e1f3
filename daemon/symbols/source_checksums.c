#include "daemon/symbols/source_checksums.h"

#include <dwarf.h>

#include "daemon/base/intern.h"
#include "daemon/symbols/line_table.h"

/* libiberty has this function, but does not install its header. */
void *md5_buffer(const char *buffer, size_t size, void *sum);

static void unit_list(const struct dwarf_file *file, Dwarf_Die *unit, struct intern *entries)
{
	static const uint8_t zeros[MD5_SIZE];
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (DW(formudata)(DW(attr)(unit, DW_AT_stmt_list, &attribute), &offset))
		return;

	scoped(line_table_deinit) struct line_table table = line_table_open(file, offset);
	const char *folder = die_string(unit, DW_AT_comp_dir);

	for (size_t i = 0; i < table.files.count; i++) {
		const uint8_t *md5 = table.files.items[i].md5;
		/* GNU as writes zeros for the files whose sums it was not told. */
		bool has_sum = md5 && memcmp(md5, zeros, MD5_SIZE) != 0;
		scoped_free char *path = has_sum ? line_table_path(&table, i, folder) : NULL;
		scoped_free struct bytes entry = { 0 };

		if (!path)
			continue;
		bytes_append(&entry, md5, MD5_SIZE);
		bytes_append_string(&entry, path);
		intern_add(entries, entry.items, entry.count);
	}
}

void source_checksums_list(int fd, struct bytes *answer)
{
	scoped(intern_deinit) struct intern entries = { 0 };
	struct dwarf_file *file = dwarf_file_open(fd);
	Dwarf_CU *unit = NULL;
	Dwarf_Die top;
	uint8_t type;

	if (!file)
		return;
	while (!DW(get_units)(file->dwarf, unit, &unit, NULL, &type, &top, NULL)) {
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			unit_list(file, &top, &entries);
	}
	for (size_t id = 0; id < intern_count(&entries); id++)
		bytes_append(answer, intern_key(&entries, id), intern_size(&entries, id));
	dwarf_file_close(file);
}

void source_checksums_find(struct dwarf_worker *worker, struct symbol_files *files,
			   struct bytes *sums)
{
	const struct elf_file *file = symbol_files_dwarf(files);

	if (file &&
	    !dwarf_worker_ask(worker, files, MESSAGE_CHECKSUMS, (struct span){ 0 }, file, sums))
		sums->count = 0;
}

enum checksum_verdict source_checksums_verify(const struct bytes *sums, const char *path,
					      const struct bytes *content)
{
	enum checksum_verdict verdict = CHECKSUM_UNKNOWN;
	uint32_t sum[MD5_SIZE / sizeof(uint32_t)];

	md5_buffer((const char *)content->items, content->count, sum);
	/* A zero byte follows every message, so the last string ends. */
	for (size_t at = 0; at + MD5_SIZE < sums->count;) {
		const char *name = (const char *)sums->items + at + MD5_SIZE;

		if (!strcmp(name, path)) {
			if (!memcmp(sums->items + at, sum, MD5_SIZE))
				return CHECKSUM_EQUAL;
			verdict = CHECKSUM_DIFFERENT;
		}
		at += MD5_SIZE + strlen(name) + 1;
	}
	return verdict;
}
