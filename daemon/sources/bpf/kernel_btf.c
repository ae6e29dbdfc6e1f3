/* Linux's Documentation/bpf/btf.rst gives the format. The kernel has checked these bytes itself. */
#include "daemon/sources/bpf/kernel_btf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "daemon/base/intern.h"
#include "daemon/base/memory.h"

/* The index has the place of every Nth type. */
#define INDEX_STRIDE 32
/* The names of the types lie far apart, in megabytes of strings. */
#define PREFETCH_DISTANCE 16

struct named_type {
	uint32_t id, name_offset;
};

struct kernel_btf {
	void *bytes;
	size_t size;
	const char *strings;
	ARRAY(const struct btf_type *) index;
	ARRAY(struct named_type) roots, typedefs;
};

struct subset {
	struct intern chosen; /* the kernel's ids, in the order of the subset's */
	ARRAY(char) types, strings;
};

/* These are the kinds of type at which a CO-RE relocation can start. */
static bool is_root_kind(const struct btf_type *type)
{
	return btf_is_composite(type) || btf_is_any_enum(type);
}

static size_t type_size(const struct btf_type *type)
{
	/* The bytes that follow a type: some once, and some for each of its parts. */
	static const struct {
		uint8_t once, each;
	} trailers[NR_BTF_KINDS] = {
		[BTF_KIND_INT] = { .once = sizeof(uint32_t) },
		[BTF_KIND_ARRAY] = { .once = sizeof(struct btf_array) },
		[BTF_KIND_VAR] = { .once = sizeof(struct btf_var) },
		[BTF_KIND_DECL_TAG] = { .once = sizeof(struct btf_decl_tag) },
		[BTF_KIND_STRUCT] = { .each = sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { .each = sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { .each = sizeof(struct btf_enum) },
		[BTF_KIND_ENUM64] = { .each = sizeof(struct btf_enum64) },
		[BTF_KIND_FUNC_PROTO] = { .each = sizeof(struct btf_param) },
		[BTF_KIND_DATASEC] = { .each = sizeof(struct btf_var_secinfo) },
	};

	return sizeof(*type) + trailers[btf_kind(type)].once +
	       trailers[btf_kind(type)].each * btf_vlen(type);
}

static const struct btf_type *type_next(const struct btf_type *type)
{
	return (const void *)type + type_size(type);
}

static const struct btf_type *type_by_id(const struct kernel_btf *btf, uint32_t id)
{
	const struct btf_type *type = btf->index.items[(id - 1) / INDEX_STRIDE];

	for (uint32_t skipped = 0; skipped < (id - 1) % INDEX_STRIDE; skipped++)
		type = type_next(type);
	return type;
}

static int types_index(struct kernel_btf *btf)
{
	const struct btf_header *header = btf->bytes;
	const char *sections = btf->bytes + header->hdr_len;
	const struct btf_type *type = (const void *)(sections + header->type_off);
	const void *end = sections + header->type_off + header->type_len;

	btf->strings = sections + header->str_off;
	for (uint32_t id = 1; (const void *)type < end; id++) {
		if ((id - 1) % INDEX_STRIDE == 0)
			array_append(&btf->index, type);
		/* Half of all types are functions, and they come in long runs. */
		if (btf_is_func(type)) {
			type++;
			continue;
		}
		if (btf_kind(type) >= NR_BTF_KINDS)
			return -EPROTO;
		if (type->name_off && is_root_kind(type))
			array_append(&btf->roots, (struct named_type){ id, type->name_off });
		else if (btf_is_typedef(type))
			array_append(&btf->typedefs, (struct named_type){ id, type->name_off });
		type = type_next(type);
	}
	return 0;
}

/* Since Linux 6.16 the file can be mapped. Before that, each read gives one page of it. */
static int bytes_load(struct kernel_btf *btf)
{
	scoped_fd file = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
	off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);

	if (size < 0)
		return -errno;

	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
	off_t done = bytes == MAP_FAILED ? 0 : size;

	if (bytes == MAP_FAILED)
		bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	btf->bytes = bytes;
	btf->size = size;
	while (done < size) {
		ssize_t count = pread(file, bytes + done, size - done, done);

		if (count <= 0)
			return count ? -errno : -EIO;
		done += count;
	}
	return 0;
}

struct kernel_btf *kernel_btf_open(void)
{
	struct kernel_btf *btf = new_object(struct kernel_btf);
	int r = bytes_load(btf);

	if (btf->bytes && r == 0)
		r = types_index(btf);
	if (r == 0)
		return btf;
	kernel_btf_close(btf);
	errno = -r;
	return NULL;
}

void kernel_btf_close(struct kernel_btf *btf)
{
	if (!btf)
		return;
	if (btf->bytes)
		munmap(btf->bytes, btf->size);
	free(btf->index.items);
	free(btf->roots.items);
	free(btf->typedefs.items);
	free(btf);
}

int kernel_btf_typedef(const struct kernel_btf *btf, const char *name)
{
	array_for_each(type, &btf->typedefs) {
		if (!strcmp(btf->strings + type->name_offset, name))
			return (int)type->id;
	}
	return -ENOENT;
}

/* Returns the id that a kernel type has in the subset. The id 0 is void in every BTF. */
static uint32_t subset_id(struct subset *subset, uint32_t kernel_id)
{
	return kernel_id ? 1 + intern_add(&subset->chosen, &kernel_id, sizeof(kernel_id)) : 0;
}

/* CO-RE ignores a suffix that starts with "___" in the names of the object's types. */
static void roots_choose(struct subset *subset, const struct kernel_btf *btf,
			 const struct btf *object)
{
	scoped(intern_deinit) struct intern names = { 0 };
	uint32_t unused;

	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		const struct btf_type *type = btf__type_by_id(object, id);
		const char *name = btf__name_by_offset(object, type->name_off);
		const char *suffix = strstr(name, "___");

		if (is_root_kind(type) && *name)
			intern_add(&names, name, suffix ? (size_t)(suffix - name) : strlen(name));
	}
	array_for_each(type, &btf->roots) {
		const char *name = btf->strings + type->name_offset;

		if (type + PREFETCH_DISTANCE < btf->roots.items + btf->roots.count)
			__builtin_prefetch(btf->strings + type[PREFETCH_DISTANCE].name_offset);
		if (intern_find(&names, name, strlen(name), &unused))
			subset_id(subset, type->id);
	}
}

static void name_copy(struct subset *subset, const struct kernel_btf *btf, uint32_t *offset)
{
	const char *name = btf->strings + *offset;
	size_t size = strlen(name) + 1;

	if (!*offset)
		return;
	*offset = subset->strings.count;
	memcpy(array_extend(&subset->strings, size), name, size);
}

/* Gives the copy the subset's ids, and so chooses the types that it contains. */
static void type_copy(struct subset *subset, const struct kernel_btf *btf, uint32_t kernel_id)
{
	const struct btf_type *original = type_by_id(btf, kernel_id);
	size_t size = type_size(original);
	struct btf_type *type = memcpy(array_extend(&subset->types, size), original, size);

	name_copy(subset, btf, &type->name_off);
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++) {
			name_copy(subset, btf, &btf_members(type)[i].name_off);
			btf_members(type)[i].type = subset_id(subset, btf_members(type)[i].type);
		}
	} else if (btf_is_any_enum(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			name_copy(subset, btf,
				  btf_is_enum(type) ? &btf_enum(type)[i].name_off
						    : &btf_enum64(type)[i].name_off);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = subset_id(subset, btf_array(type)->type);
		btf_array(type)->index_type = subset_id(subset, btf_array(type)->index_type);
	} else if (btf_is_ptr(type)) {
		/* No relocation follows a pointer, and pointers lead to nearly every type. */
		type->type = 0;
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		type->type = subset_id(subset, type->type);
	}
}

static void subset_deinit(struct subset *subset)
{
	intern_deinit(&subset->chosen);
	free(subset->types.items);
	free(subset->strings.items);
}

int kernel_btf_subset_write(const struct kernel_btf *btf, const struct btf *object, int file)
{
	scoped(subset_deinit) struct subset subset = { 0 };

	array_append(&subset.strings, '\0');
	roots_choose(&subset, btf, object);
	/* The table grows while it is walked, until every contained type has been copied. */
	for (size_t i = 0; i < intern_count(&subset.chosen); i++)
		type_copy(&subset, btf, *(const uint32_t *)intern_key(&subset.chosen, i));

	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = subset.types.count,
				     .str_off = subset.types.count,
				     .str_len = subset.strings.count };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { subset.types.items, header.type_len },
				 { subset.strings.items, header.str_len } };
	ssize_t size = (ssize_t)sizeof(header) + header.type_len + header.str_len;

	return pwritev(file, parts, ARRAY_SIZE(parts), 0) == size ? 0 : -ENOMEM;
}
