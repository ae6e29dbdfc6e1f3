#include "daemon/binary/kernel_text.h"

#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/os/sysctl.h"

#define MAX_NOTES_SIZE 4096

/* These files hold bare ELF notes, aligned to four bytes (System V gABI, "Note Section"). */
static void build_id_read(const char *path, struct kernel_text *text)
{
	scoped(file_drop) FILE *file = fopen(path, "re");
	uint8_t notes[MAX_NOTES_SIZE];
	struct span bytes = { notes, file ? fread(notes, 1, sizeof(notes), file) : 0, 0 };

	for (struct cursor c = cursor_at(&bytes, 0); cursor_left(&c) && !c.failed;) {
		uint64_t name_size = cursor_uint(&c, 4), size = cursor_uint(&c, 4);
		uint64_t type = cursor_uint(&c, 4);
		const uint8_t *name = cursor_take(&c, (name_size + 3) & ~3ul);
		const uint8_t *value = cursor_take(&c, (size + 3) & ~3ul);

		if (c.failed || type != NT_GNU_BUILD_ID || name_size != sizeof(ELF_NOTE_GNU) ||
		    memcmp(name, ELF_NOTE_GNU, name_size) != 0 || size > BUILD_ID_MAX_SIZE)
			continue;
		build_id_format(text->build_id, value, size);
		return;
	}
}

void kernel_build_id_read(struct kernel_text *text)
{
	build_id_read("/sys/kernel/notes", text);
}

/* Returns 0 if the module is gone, or if the kernel hides the number. */
static uint64_t module_number_read(const char *module, const char *name)
{
	scoped_free char *path = string_format("/sys/module/%s/%s", module, name);
	scoped_free char *line = first_line_read(path);

	return strtoull(line, NULL, 0);
}

void module_text_read(const char *module, struct kernel_text *text)
{
	scoped_free char *notes = string_format("/sys/module/%s/notes/.note.gnu.build-id", module);

	text->start = module_number_read(module, "sections/.text");
	text->size = text->start ? module_number_read(module, "coresize") : 0;
	build_id_read(notes, text);
}

/* The kernel has functions of its own with that prefix, such as bpf_prog_load. */
const char *bpf_program_tag(const char *name)
{
	const size_t prefix = strlen("bpf_prog_");

	if (strncmp(name, "bpf_prog_", prefix) != 0 ||
	    strspn(name + prefix, "0123456789abcdef") != BPF_TAG_DIGITS)
		return NULL;
	return name + prefix;
}
