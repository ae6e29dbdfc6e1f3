/* A native addon without frame pointers. It declares the little of Node-API that it needs. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noipa))

typedef void *callback(void *env, void *info);

int napi_get_cb_info(void *env, void *info, size_t *count, void **values, void **self, void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **values,
		       void **result);
int napi_create_function(void *env, const char *name, size_t length, callback *function, void *data,
			 void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_get_boolean(void *env, bool value, void **result);
int napi_get_value_uint32(void *env, void *value, uint32_t *result);

static volatile uint64_t sink;

NOINLINE static void addon_inner(void *env, void *self, void *function)
{
	void *result;

	napi_call_function(env, self, function, 0, NULL, &result);
	sink++;
}

NOINLINE static void *addon_relay(void *env, void *info)
{
	size_t count = 1;
	void *function, *self;

	napi_get_cb_info(env, info, &count, &function, &self, NULL);
	addon_inner(env, self, function);
	return NULL;
}

/* The frame pointer's register holds a number, and the buffer holds the frames of earlier calls. */
NOINLINE static void addon_count(void)
{
#ifdef __x86_64__
	register uint64_t count __asm__("rbp") = 1000000;
#else
	register uint64_t count __asm__("x29") = 1000000;
#endif
	char buffer[8192];

	while (count--)
		__asm__ volatile("" : "+r"(count) : "r"(buffer) : "memory");
}

NOINLINE static void *addon_work(void *env, void *info)
{
	addon_count();
	sink++;
	return NULL;
}

static uint64_t *fields_of(uint64_t object)
{
	return (uint64_t *)(object - 1);
}

NOINLINE static void damage_one(uint64_t *word, uint64_t value)
{
	uint64_t saved = *word;

	*(volatile uint64_t *)word = value;
	addon_count();
	*(volatile uint64_t *)word = saved;
}

/*
 * Takes a function that is on the stack, and an object of another type. Damages each word of the
 * function, and of the objects that it points to, in several ways, and works meanwhile.
 */
NOINLINE static void *addon_damage(void *env, void *info)
{
	size_t count = 2;
	uint64_t *handles[2];

	napi_get_cb_info(env, info, &count, (void **)handles, NULL, NULL);

	uint64_t *function = fields_of(*handles[0]);
	const uint64_t values[] = { 0x7ead00000001, (uint64_t)&sink + 1, *handles[1], *handles[0],
				    ~0ul };

	for (size_t v = 0; v < sizeof(values) / sizeof(*values); v++) {
		/* Its SharedFunctionInfo is one of these two. */
		for (int i = 3; i <= 4; i++) {
			damage_one(&function[i], values[v]);
			for (int j = 0; j < 6 && function[i] % 8 == 1 && function[i] >> 32; j++)
				damage_one(&fields_of(function[i])[j], values[v]);
		}
	}
	return NULL;
}

/* Whether the @size bytes of @object end a page of the heap, and nothing is mapped after them. */
static void *precedes_gap(void *env, uint64_t object, size_t size)
{
	char *end = (char *)fields_of(object) + size;
	unsigned char is_resident;
	void *result;

	napi_get_boolean(env, !((uintptr_t)end % (256 << 10)) && mincore(end, 1, &is_resident),
			 &result);
	return result;
}

/* Returns a call's first argument, which is an object, and puts its second into @number. */
static uint64_t object_and_number(void *env, void *info, uint32_t *number)
{
	size_t count = 2;
	uint64_t *handles[2];

	napi_get_cb_info(env, info, &count, (void **)handles, NULL, NULL);
	napi_get_value_uint32(env, handles[1], number);
	return *handles[0];
}

/* Takes an object and its size. */
static void *addon_precedes_gap(void *env, void *info)
{
	uint32_t size;
	uint64_t object = object_and_number(env, info, &size);

	return precedes_gap(env, object, size);
}

/* Takes a function and the index of its SharedFunctionInfo, whose map has the size in words. */
static void *addon_shared_precedes_gap(void *env, void *info)
{
	uint32_t index;
	uint64_t function = object_and_number(env, info, &index);
	uint64_t shared = fields_of(function)[index];

	return precedes_gap(env, shared,
			    (uint8_t)fields_of(*fields_of(shared))[1] * sizeof(shared));
}

static void export(void *env, void *exports, const char *name, callback *body)
{
	void *function;

	napi_create_function(env, name, SIZE_MAX, body, NULL, &function);
	napi_set_named_property(env, exports, name, function);
}

void *napi_register_module_v1(void *env, void *exports)
{
	export(env, exports, "relay", addon_relay);
	export(env, exports, "work", addon_work);
	export(env, exports, "damage", addon_damage);
	export(env, exports, "precedesGap", addon_precedes_gap);
	export(env, exports, "sharedPrecedesGap", addon_shared_precedes_gap);
	return exports;
}
