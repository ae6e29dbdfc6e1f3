#include "daemon/sources/bpf/kernel_code.h"

#include <stddef.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash.h"
#include "daemon/base/hash_table.h"
#include "daemon/base/intern.h"
#include "daemon/binary/image.h"

/* A step cannot skip the data between the kernel's text and other code, which is larger. */
#define SEARCH_STEP (1 << 20)
#define MAX_TEXT_SIZE (1 << 30)
#define FUNCTION_CACHE_BITS 14
/* BPF sends a name again after one lifetime. A second lifetime covers samples still in the ring. */
#define NAME_KEPT_TIME (UINT64_C(2) << KERNEL_NAME_LIFETIME_SHIFT)

struct named_address {
	uint64_t address;
	uint64_t time, last_module_load; /* as of the last name that BPF sent for it */
	struct image *function;
	UT_hash_handle hh;
};

/* An entry of the direct-mapped cache behind function_id(). */
struct cached_function {
	uint64_t address;
	uint32_t name; /* an id in `function_names` */
};

struct kernel_code {
	struct sampler *sampler;
	struct image *image;
	struct kernel_text text;
	struct named_address *named;
	uint64_t last_sweep;
	struct kernel_name answer;

	struct cached_function *function_cache;
	struct intern function_names;
};

static const char *kernel_code_name(struct kernel_code *code, uint64_t address)
{
	const char *name = code->answer.text;

	if (!address)
		return NULL;
	sampler_name_kernel_address(code->sampler, address, &code->answer);
	return *name && strncmp(name, "0x", 2) != 0 ? name : NULL;
}

const char *kernel_code_find(void *context, uint64_t address, struct kernel_text *text)
{
	struct kernel_code *code = context;

	if (!address || kernel_text_holds(&code->text, address))
		*text = code->text;
	return kernel_code_name(code, address);
}

static bool is_in_kernel_proper(struct kernel_code *code, uint64_t address)
{
	const char *name = kernel_code_name(code, address);

	return name && !strchr(name, '[') && !bpf_program_tag(name);
}

/*
 * The last address from @inside on, in @direction, that the kernel has a name for. Those run from
 * _stext to _etext, or with CONFIG_KALLSYMS_ALL to _end: see is_ksym_addr() in linux/kallsyms.h.
 * /proc/kallsyms has the same bounds, but takes 40 ms to read, and kptr_restrict hides them there.
 */
static uint64_t text_edge_find(struct kernel_code *code, uint64_t inside, int64_t direction)
{
	uint64_t step = direction * SEARCH_STEP;

	for (int i = 0; i < MAX_TEXT_SIZE / SEARCH_STEP && is_in_kernel_proper(code, inside + step);
	     i++)
		inside += step;
	for (int64_t size = SEARCH_STEP / 2; size; size /= 2) {
		if (is_in_kernel_proper(code, inside + direction * size))
			inside += direction * size;
	}
	return inside;
}

struct kernel_code *kernel_code_new(struct sampler *sampler)
{
	struct kernel_code *code = new_object(struct kernel_code);

	code->sampler = sampler;
	code->image = image_new(IMAGE_KERNEL, KERNEL_IMAGE_NAME);
	sampler_name_kernel_address(sampler, 0, &code->answer);

	uint64_t inside = code->answer.address;

	if (is_in_kernel_proper(code, inside)) {
		code->text.start = text_edge_find(code, inside, -1);
		code->text.size = text_edge_find(code, inside, 1) + 1 - code->text.start;
	}
	kernel_build_id_read(&code->text);
	sampler_set_kernel_text(sampler, code->text.start, code->text.size);
	return code;
}

static void address_forget(struct kernel_code *code, struct named_address *entry)
{
	HASH_DELETE(hh, code->named, entry); /* NOLINT(clang-analyzer-unix.Malloc) */
	image_unref(entry->function);
	free(entry);
}

void kernel_code_free(struct kernel_code *code)
{
	if (!code)
		return;
	while (code->named)
		address_forget(code, code->named);
	image_unref(code->image);
	free(code->function_cache);
	intern_deinit(&code->function_names);
	free(code);
}

struct image *kernel_code_image(const struct kernel_code *code)
{
	return code->image;
}

static struct named_address *address_find(const struct kernel_code *code, uint64_t address)
{
	struct named_address *entry;

	HASH_FIND(hh, code->named, &address, sizeof(address), entry);
	return entry;
}

static struct image *function_new(const char *name, uint64_t start, uint64_t size)
{
	struct image *image = image_new(IMAGE_KERNEL, KERNEL_IMAGE_NAME);
	struct kernel_function *function = image->kernel_function =
		allocated(calloc(1, sizeof(*function) + strlen(name) + 1));
	const char *module = strstr(name, " ["), *tag = bpf_program_tag(name);

	memcpy(function->name, name, strlen(name) + 1);
	if (module) {
		scoped_free char *bare = allocated(strndup(module + 2, strcspn(module + 2, " ]")));

		module_text_read(bare, &function->text);
		return image;
	}
	function->text = (struct kernel_text){ .start = start, .size = size };
	if (tag)
		memcpy(function->text.build_id, tag, BPF_TAG_DIGITS);
	return image;
}

bool is_kernel_name(const struct span *record)
{
	return record->size > offsetof(struct kernel_name, text) &&
	       record->size <= sizeof(struct kernel_name) &&
	       !((const struct kernel_name *)record->data)->zero;
}

/*
 * Returns a reference, or NULL for code without a name. The text is "function+0xOFFSET/0xSIZE",
 * and then " [module]" if it is a module's. Stores the function's start in @start.
 */
static struct image *function_get(const struct kernel_code *code, struct kernel_name *name,
				  uint64_t *start)
{
	char *rest = strstr(name->text, "+0x");

	*start = name->address;
	if (!rest)
		return NULL;
	*rest = '\0';
	*start -= strtoull(rest + 1, &rest, 16);

	uint64_t size = strtoull(rest + (*rest == '/'), &rest, 16);
	scoped_free char *text = string_format("%s%s", name->text, rest);
	const struct named_address *known = address_find(code, *start);

	if (known && known->function && known->last_module_load == name->last_module_load &&
	    !strcmp(known->function->kernel_function->name, text))
		return image_ref(known->function);
	return function_new(text, *start, size);
}

void kernel_code_learn(struct kernel_code *code, const struct span *record,
		       void (*flush)(void *context), void *context)
{
	struct kernel_name name = { 0 };
	uint64_t start;

	memcpy(&name, record->data, record->size - 1);

	struct image *function = function_get(code, &name, &start);
	/* The addresses of one function share the image that is kept under its start. */
	const uint64_t addresses[] = { name.address, start };

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		struct named_address *entry = address_find(code, addresses[i]);

		if (entry && entry->function != function)
			flush(context);
		if (!entry) {
			entry = new_object(struct named_address);
			entry->address = addresses[i];
			HASH_ADD(hh, code->named, address, sizeof(entry->address), entry);
		}
		image_unref(take_replacing(entry->function, function ? image_ref(function) : NULL));
		entry->time = name.time;
		entry->last_module_load = name.last_module_load;
	}
	image_unref(function);
}

void kernel_code_sweep(struct kernel_code *code, uint64_t time)
{
	struct named_address *entry, *next;

	if (time - code->last_sweep < 10 * SECOND)
		return;
	code->last_sweep = time;
	HASH_ITER(hh, code->named, entry, next) {
		if (entry->time + NAME_KEPT_TIME < time)
			address_forget(code, entry);
	}
}

struct frame kernel_code_frame(const struct kernel_code *code, uint64_t address)
{
	if (kernel_text_holds(&code->text, address))
		return (struct frame){ address, code->image, FRAME_KERNEL };

	const struct named_address *entry = address_find(code, address);

	if (entry && entry->function)
		return (struct frame){ address, entry->function, FRAME_KERNEL };
	return (struct frame){ 0, code->image, FRAME_KERNEL };
}

/* An id that all addresses in one function of the kernel proper have in common. */
static uint32_t function_id(struct kernel_code *code, uint64_t address)
{
	if (!code->function_cache)
		code->function_cache = new_array(struct cached_function, 1 << FUNCTION_CACHE_BITS);

	struct cached_function *cached =
		&code->function_cache[hash_slot(address, FUNCTION_CACHE_BITS)];

	if (cached->address != address) {
		const char *name = kernel_code_name(code, address) ?: "";

		*cached =
			(struct cached_function){ address,
						  intern_add_string(&code->function_names, name) };
	}
	return cached->name;
}

const char *kernel_code_function(struct kernel_code *code, const struct frame *frame)
{
	if (frame->owner != code->image)
		return ((const struct image *)frame->owner)->kernel_function->name;
	if (!frame->address)
		return "";

	uint32_t id = function_id(code, frame->address);

	return intern_key(&code->function_names, id);
}

bool kernel_code_is_stale_link(struct kernel_code *code, const struct frame *previous,
			       const struct frame *frame)
{
	/* Only an interrupted frame is at an instruction's first byte; a caller is at its last. */
	if (previous->address % 4 || previous->owner != frame->owner)
		return false;
	/*
	 * Outside the kernel proper, an image is one function. Code without a name has address 0.
	 */
	if (frame->owner != code->image || previous->address == frame->address)
		return true;
	return previous->address && frame->address &&
	       function_id(code, previous->address) == function_id(code, frame->address);
}
