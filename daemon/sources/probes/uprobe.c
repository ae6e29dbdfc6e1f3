#include "daemon/sources/probes/uprobe.h"

#include <fcntl.h>

#include "daemon/base/error.h"
#include "daemon/base/nearest.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "daemon/binary/debug_file.h"
#include "daemon/binary/symbol_table.h"
#include "daemon/sources/probes/arguments.h"
#include "daemon/sources/probes/hit_cost.h"
#include "daemon/sources/probes/probed_file.h"

#define MAX_POINTS 128
#define MAX_NAME_LENGTH 4096
/* SystemTap's "UserSpaceProbeImplementation" describes these notes. */
#define MARKER_NOTE_TYPE 3
#define MARKER_NOTE_OWNER "stapsdt"

struct search {
	struct probe *probe;
	struct probed_file file;
	struct nearest nearest; /* has the wanted name */
	char *mangled;		/* its parts, each after its length, as in "2ns4work" */
	unsigned int argument;
};

static void search_deinit(struct search *search)
{
	probed_file_deinit(&search->file);
	nearest_deinit(&search->nearest);
	free(search->mangled);
}

static int search_begin(struct search *search, struct probe *probe, const char *text, pid_t pid)
{
	const char *weight = probe->weight.name;
	uint64_t argument = 0;

	*search = (struct search){ .probe = probe };
	if (weight && !parse_number(text_after(weight, "arg") ?: "", 0, UINT8_MAX, &argument))
		return error_set(
			EINVAL,
			"%s has no argument \"%s\"; give --weight arg0 for its first, and so on",
			probe->name, weight);
	search->argument = argument;

	int r = probed_file_open(&search->file, text, pid, &search->nearest.wanted);

	if (r == 0)
		probe->file = fcntl(search->file.elf->fd, F_DUPFD_CLOEXEC, 0);
	return r;
}

static int point_add(struct search *search, uint64_t address, struct probe_point point)
{
	struct probe *probe = search->probe;

	if (!probed_file_offset(&search->file, address, PF_X, &point.place))
		return 0;
	array_for_each(known, &probe->points) {
		if (known->place == point.place)
			return 0;
	}
	if (probe->points.count == MAX_POINTS)
		return error_set(
			E2BIG,
			"%s is in more than %d places; choose another, or give one mangled name",
			probe->name, MAX_POINTS);

	const struct elf_file *elf = search->file.elf;
	struct cursor c = cursor_at(&elf->bytes, point.place);
	size_t size = cursor_left(&c);

	probe->is_stepped |=
		!is_emulated_instruction(elf->header.e_machine, cursor_take(&c, size), size);
	array_append(&probe->points, point);
	return 0;
}

static int search_end(const struct search *search, const char *kind, const char *otherwise)
{
	scoped_free char *names = nearest_list(&search->nearest);

	if (search->probe->points.count)
		return 0;
	return error_set(ENOENT, "%s has no %s \"%s\"; %s%s", search->file.path, kind,
			 search->nearest.wanted, names ? "try " : "", names ?: otherwise);
}

static char *parts_mangle(const char *name)
{
	char *mangled = NULL;

	for (size_t length; *name; name += length + strspn(name + length, ":")) {
		length = strcspn(name, ":");
		text_append(&mangled, "", "%zu%.*s", length, (int)length, name);
	}
	return mangled;
}

/*
 * Whether @symbol is an overload or an instance of the wanted C++ or Rust function. After the parts
 * of a nested name comes its end, a template's arguments, an ABI tag or Rust's hash: see the
 * Itanium C++ ABI, section 5.1.5.
 */
static bool is_mangling(const struct search *search, const char *symbol)
{
	bool is_nested = strchr(search->nearest.wanted, ':');
	const char *rest = text_after(symbol, is_nested ? "_ZN" : "_Z");

	rest = rest && search->mangled ? text_after(rest + strspn(rest, "KVROL"), search->mangled)
				       : NULL;
	return rest &&
	       (!is_nested || (*rest && strchr("EIB", *rest)) || text_starts_with(rest, "17h"));
}

/* A compiler's clone is called in place of the function. Its cold and split parts are not. */
static bool is_clone_suffix(const char *suffix)
{
	return (text_starts_with(suffix, ".isra.") || text_starts_with(suffix, ".constprop.") ||
		text_starts_with(suffix, ".lto_priv.") || text_starts_with(suffix, ".llvm.")) &&
	       !strstr(suffix, ".cold") && !strstr(suffix, ".part");
}

static int symbol_check(struct search *search, const GElf_Sym *symbol, char *name)
{
	const char *wanted = search->nearest.wanted, *rest = text_after(name, wanted);
	uint16_t machine = search->file.elf->header.e_machine;
	struct probe_point point = { 0 };

	name[strcspn(name, "@")] = '\0';
	if (!rest && is_mangling(search, name))
		rest = strchrnul(name, '.');
	if (!rest || (*rest && !is_clone_suffix(rest))) {
		nearest_offer(&search->nearest, name);
		return 0;
	}
	if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return error_set(
			EINVAL,
			"%s only chooses among several functions when its file is loaded; probe the one that a CPU profile shows",
			wanted);
	if (search->probe->weight.name && (strstr(rest, ".isra.") || strstr(rest, ".constprop.")))
		return error_set(
			EINVAL,
			"the compiler has changed the arguments of %s; leave --weight out, or probe %s by that name",
			wanted, name);
	if (search->probe->weight.name &&
	    !function_argument(machine, search->argument, &point.site))
		return error_set(EINVAL,
				 "only the first 8 arguments can be read; give arg0 to arg7");
	/* On POWER, calls from within the file skip the instructions that set the TOC pointer. */
	return point_add(search,
			 symbol->st_value + (machine == EM_PPC64
						     ? PPC64_LOCAL_ENTRY_OFFSET(symbol->st_other)
						     : 0),
			 point);
}

static int table_search(struct search *search, const struct elf_file *file, uint32_t type)
{
	struct symbol_table table = symbol_table_open(file, type);
	GElf_Sym symbol;

	for (size_t i = 0; i < table.count; i++) {
		scoped_free char *name =
			symbol_table_read(&table, i, &symbol)
				? elf_string(&table.names, symbol.st_name, MAX_NAME_LENGTH)
				: NULL;
		int r = name ? symbol_check(search, &symbol, name) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

int uprobe_find_function(struct probe *probe, const char *text, pid_t pid)
{
	scoped(search_deinit) struct search search;
	int r = search_begin(&search, probe, text, pid);

	if (r < 0)
		return r;

	const struct probed_file *file = &search.file;

	search.mangled = parts_mangle(search.nearest.wanted);
	r = table_search(&search, file->elf, SHT_DYNSYM);
	if (r == 0)
		r = table_search(&search, file->elf, SHT_SYMTAB);
	if (r == 0 && !probe->points.count) {
		scoped(elf_file_drop) struct elf_file *debug =
			debug_file_find(file->elf, file->path, &file->status, pid);

		r = debug ? table_search(&search, debug, SHT_SYMTAB) : 0;
	}
	return r < 0 ? r : search_end(&search, "function", "install its debug symbols");
}

static char *string_take(struct cursor *c, const struct span *note)
{
	char *text = elf_string(note, note->size - cursor_left(c), MAX_NAME_LENGTH)
			     ?: allocated(strdup(""));

	cursor_take(c, strlen(text) + 1);
	return text;
}

static int marker_check(struct search *search, const struct span *note)
{
	const struct elf_file *elf = search->file.elf;
	const GElf_Shdr *base = elf_file_section(elf, ".stapsdt.base");
	struct cursor c = cursor_at(note, 0);
	uint64_t address = cursor_uint(&c, elf->word_size),
		 noted_base = cursor_uint(&c, elf->word_size);
	uint64_t semaphore = cursor_uint(&c, elf->word_size);
	/* A tool such as prelink moves the sections, but does not change the note. */
	uint64_t shift = base && noted_base ? base->sh_addr - noted_base : 0;
	scoped_free char *provider = string_take(&c, note), *name = string_take(&c, note);
	scoped_free char *arguments = string_take(&c, note);
	scoped_free char *whole = string_format("%s:%s", provider, name);
	struct probe_point point = { 0 };

	if (c.failed)
		return 0;
	if (strcmp(whole, search->nearest.wanted) != 0) {
		nearest_offer(&search->nearest, whole);
		return 0;
	}
	if (semaphore &&
	    (!probed_file_offset(&search->file, semaphore + shift, PF_W, &point.semaphore) ||
	     point.semaphore > UINT32_MAX))
		return error_set(
			EINVAL,
			"the semaphore of %s is not within its file; build it again with sys/sdt.h",
			search->probe->name);
	if (search->probe->weight.name &&
	    !marker_argument(elf->header.e_machine, arguments, search->argument, &point.site)) {
		scoped_free char *printable = text_printable(arguments);

		return error_set(
			EINVAL,
			"%s of %s is no integer that can be read, among \"%s\"; give another, counting from arg0",
			search->probe->weight.name, search->probe->name, printable);
	}
	return point_add(search, address + shift, point);
}

int uprobe_find_marker(struct probe *probe, const char *text, pid_t pid)
{
	scoped(search_deinit) struct search search;
	int r = search_begin(&search, probe, text, pid);

	if (r < 0)
		return r;

	const struct elf_file *elf = search.file.elf;
	struct span notes = elf_section_bytes(elf, elf_file_section(elf, ".note.stapsdt"));
	struct cursor c = cursor_at(&notes, 0);

	while (r == 0 && cursor_left(&c)) {
		uint64_t owner_size = cursor_uint(&c, 4), size = cursor_uint(&c, 4);
		uint64_t type = cursor_uint(&c, 4);
		const uint8_t *owner = cursor_take(&c, (owner_size + 3) / 4 * 4);
		const uint8_t *note = cursor_take(&c, (size + 3) / 4 * 4);

		if (c.failed)
			break;
		if (type == MARKER_NOTE_TYPE && owner_size == sizeof(MARKER_NOTE_OWNER) &&
		    !memcmp(owner, MARKER_NOTE_OWNER, owner_size))
			r = marker_check(&search, &(struct span){ note, .size = size });
	}
	return r < 0 ? r : search_end(&search, "USDT probe", "it was built without any");
}
