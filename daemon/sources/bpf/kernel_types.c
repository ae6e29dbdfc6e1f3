#include "daemon/sources/bpf/kernel_types.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/base/intern.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#define TYPED_TRACEPOINT_SECTION "typed_tp/"

/* libbpf's callbacks take no context, so this holds the kernel's BTF while an object loads. */
static struct btf *kernel_btf;
static bool is_kept;

/* These are the kinds of type at which a CO-RE relocation can start. */
static bool is_root_kind(const struct btf_type *type)
{
	return btf_is_composite(type) || btf_is_any_enum(type);
}

/* Collects the names of the object's types. CO-RE ignores a suffix that starts with "___". */
static void root_names_collect(const struct btf *object, struct intern *names)
{
	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		const struct btf_type *type = btf__type_by_id(object, id);
		const char *name = btf__name_by_offset(object, type->name_off);
		const char *suffix = strstr(name, "___");

		if (is_root_kind(type) && *name)
			intern_add(names, name, suffix ? (size_t)(suffix - name) : strlen(name));
	}
}

/* Returns the id that a kernel type has in the subset. The id 0 is void in every BTF. */
static uint32_t subset_id(struct intern *chosen, uint32_t kernel_id)
{
	return kernel_id ? 1 + intern_add(chosen, &kernel_id, sizeof(kernel_id)) : 0;
}

/* Points a copied type at the subset's ids, and so chooses the types that it contains. */
static void references_renumber(struct btf_type *type, struct intern *chosen)
{
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_members(type)[i].type = subset_id(chosen, btf_members(type)[i].type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = subset_id(chosen, btf_array(type)->type);
		btf_array(type)->index_type = subset_id(chosen, btf_array(type)->index_type);
	} else if (btf_is_ptr(type)) {
		/* No relocation follows a pointer, and pointers lead to nearly every type. */
		type->type = 0;
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		type->type = subset_id(chosen, type->type);
	}
}

static int subset_fill(struct btf *subset, const struct btf *object)
{
	scoped(intern_deinit) struct intern names = { 0 };
	scoped(intern_deinit) struct intern chosen = { 0 };
	uint32_t count = btf__type_cnt(kernel_btf), unused;

	root_names_collect(object, &names);
	for (uint32_t id = 1; id < count; id++) {
		const struct btf_type *type = btf__type_by_id(kernel_btf, id);

		if (!is_root_kind(type))
			continue;

		const char *name = btf__name_by_offset(kernel_btf, type->name_off);

		if (intern_find(&names, name, strlen(name), &unused))
			subset_id(&chosen, id);
	}

	/* The table grows while it is walked, until every contained type has been copied. */
	for (size_t i = 0; i < intern_count(&chosen); i++) {
		const uint32_t *kernel_id = intern_key(&chosen, i);
		int id = btf__add_type(subset, kernel_btf, btf__type_by_id(kernel_btf, *kernel_id));

		if (id < 0)
			return id;
		references_renumber((struct btf_type *)btf__type_by_id(subset, id), &chosen);
	}
	return 0;
}

static void btf_drop(struct btf **btf)
{
	btf__free(take(*btf));
}

static int subset_write(int file, const struct btf *object)
{
	scoped(btf_drop) struct btf *subset = allocated(btf__new_empty());
	int r = subset_fill(subset, object);

	if (r < 0)
		return r;

	uint32_t size;
	const void *bytes = allocated((void *)btf__raw_data(subset, &size));

	return pwrite(file, bytes, size, 0) == (ssize_t)size ? 0 : -ENOMEM;
}

static const char *tracepoint_of(const struct bpf_program *program)
{
	return text_after(bpf_program__section_name(program), TYPED_TRACEPOINT_SECTION);
}

/* The kernel describes the arguments of a tracepoint in the typedef btf_trace_NAME. */
static int tracepoint_type(const char *tracepoint)
{
	scoped_free char *name = string_format("btf_trace_%s", tracepoint);

	return btf__find_by_name_kind(kernel_btf, name, BTF_KIND_TYPEDEF);
}

/* Since Linux 6.16 the file can be mapped, which saves one of two copies of several megabytes. */
static struct btf *kernel_btf_read(void)
{
	scoped_fd file = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
	off_t size = lseek(file, 0, SEEK_END);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);

	if (bytes == MAP_FAILED)
		return btf__parse_raw(KERNEL_BTF_PATH);

	struct btf *btf = btf__new(bytes, size);

	munmap(bytes, size);
	return btf;
}

bool kernel_has_tracepoint(const char *name)
{
	kernel_btf = kernel_btf ?: kernel_btf_read();
	return kernel_btf && tracepoint_type(name) >= 0;
}

static int tracepoint_prepare(struct bpf_program *program, struct bpf_prog_load_opts *options,
			      long cookie)
{
	int id = tracepoint_type(tracepoint_of(program));

	(void)cookie;
	if (id < 0)
		return id;
	options->attach_prog_fd = 0;
	options->attach_btf_id = id;
	return 0;
}

static int tracepoint_attach(const struct bpf_program *program, long cookie, struct bpf_link **link)
{
	(void)cookie;
	*link = bpf_program__attach_trace(program);
	return *link ? 0 : -errno;
}

int kernel_types_init(struct kernel_types *types)
{
	static int handler;
	struct libbpf_prog_handler_opts callbacks = { .sz = sizeof(callbacks),
						      .prog_prepare_load_fn = tracepoint_prepare,
						      .prog_attach_fn = tracepoint_attach };

	*types = (struct kernel_types){
		.file = memfd_create("unspool-types", MFD_CLOEXEC),
		.open_options = { .sz = sizeof(types->open_options),
				  .btf_custom_path = types->path },
	};
	if (types->file < 0)
		return -errno;
	snprintf(types->path, sizeof(types->path), "/proc/self/fd/%d", types->file);
	if (handler <= 0)
		handler = libbpf_register_prog_handler(TYPED_TRACEPOINT_SECTION,
						       BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP,
						       &callbacks);
	return handler < 0 ? handler : 0;
}

void kernel_types_deinit(struct kernel_types *types)
{
	fd_drop(&types->file);
}

int kernel_types_load(const struct kernel_types *types, struct bpf_object_skeleton *skeleton)
{
	struct bpf_program *program;

	kernel_btf = kernel_btf ?: kernel_btf_read();
	if (!kernel_btf)
		return -errno;

	/*
	 * libbpf reads the kernel's BTF for a tracing program unless that has another program as
	 * its target. Any descriptor serves to say so, since tracepoint_prepare() takes it back.
	 */
	bpf_object__for_each_program(program, *skeleton->obj) {
		if (tracepoint_of(program))
			bpf_program__set_attach_target(program, types->file, NULL);
	}

	int r = subset_write(types->file, bpf_object__btf(*skeleton->obj));

	if (r == 0)
		r = bpf_object__load_skeleton(skeleton);
	kernel_types_keep(is_kept);
	return r;
}

void kernel_types_keep(bool keeps)
{
	is_kept = keeps;
	if (!keeps)
		btf_drop(&kernel_btf);
}
