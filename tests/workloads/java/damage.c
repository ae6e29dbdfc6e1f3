/* Overwrites a part of this JVM's own metadata or frames for a while. See Damage.java. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define WILD 0x10
/* An interpreted frame keeps its Method this many words below its frame pointer. */
#define METHOD_SLOT 3

jdouble Java_known_Native_threadSeconds(JNIEnv *env, jclass class);
void Java_known_Native_burn(JNIEnv *env, jclass class);

static char *exported(const char *name)
{
	return *(char **)dlsym(dlopen("libjvm.so", RTLD_NOW | RTLD_NOLOAD), name);
}

static char *column(const char *entry, const char *name)
{
	return *(char **)(entry + (size_t)exported(name));
}

/* Returns the address of a field of @object. */
static char *field(char *object, const char *type, const char *name)
{
	for (const char *entry = exported("gHotSpotVMStructs");;
	     entry += (size_t)exported("gHotSpotVMStructEntryArrayStride")) {
		if (!strcmp(column(entry, "gHotSpotVMStructEntryTypeNameOffset"), type) &&
		    !strcmp(column(entry, "gHotSpotVMStructEntryFieldNameOffset"), name))
			return object + (size_t)column(entry, "gHotSpotVMStructEntryOffsetOffset");
	}
}

/* The places of the links from a method to its class's name. */
struct links {
	char *method;
	char **const_method, **pool, **holder, **class_name, **code;
};

static struct links links_of(JNIEnv *env, jclass class, const char *name, const char *signature)
{
	struct links links = { *(char **)(*env)->GetStaticMethodID(env, class, name, signature) };

	links.const_method = (char **)field(links.method, "Method", "_constMethod");
	links.code = (char **)field(links.method, "Method", "_code");
	links.pool = (char **)field(*links.const_method, "ConstMethod", "_constants");
	links.holder = (char **)field(*links.pool, "ConstantPool", "_pool_holder");
	links.class_name = (char **)field(*links.holder, "Klass", "_name");
	return links;
}

static void work_with(const char *kind, void *place, uint64_t value, size_t size, double seconds)
{
	double end = Java_known_Native_threadSeconds(NULL, NULL) + seconds;
	uint64_t saved;

	memcpy(&saved, place, size);
	memcpy(place, &value, size);
	prctl(PR_SET_NAME, kind);
	while (Java_known_Native_threadSeconds(NULL, NULL) < end)
		Java_known_Native_burn(NULL, NULL);
	prctl(PR_SET_NAME, "between");
	memcpy(place, &saved, size);
}

JNIEXPORT void Java_known_Native_damage(JNIEnv *env, jclass class, jstring name, jclass victim,
					jdouble seconds)
{
	static uint64_t junk[512];
	const char *kind = (*env)->GetStringUTFChars(env, name, NULL);
	struct links inner = links_of(env, victim, "inner", "(Ljava/lang/String;)V");
	struct links other = links_of(env, class, "burn", "()V");
	char *nmethod = *links_of(env, victim, "compiled", "(Ljava/lang/String;)V").code;
	/* The frame pointers lead from here to the native method's frame, and on to inner(). */
	char **frame = **(char ****)__builtin_frame_address(0);
	const struct {
		const char *kind;
		void *place;
		uint64_t value;
		size_t size;
	} damages[] = {
		{ "wild_method", frame - METHOD_SLOT, WILD, 8 },
		{ "junk_method", frame - METHOD_SLOT, (uintptr_t)junk, 8 },
		{ "own_caller", frame, (uintptr_t)frame, 8 },
		{ "wild_return", frame + 1, WILD, 8 },
		{ "wild_code", inner.const_method, WILD, 8 },
		{ "others_code", inner.const_method, (uintptr_t)*other.const_method, 8 },
		{ "junk_pool", inner.pool, (uintptr_t)junk, 8 },
		{ "others_pool", inner.pool, (uintptr_t)*other.pool, 8 },
		{ "others_class", inner.holder, (uintptr_t)*other.holder, 8 },
		{ "wild_name", inner.class_name, WILD, 8 },
		{ "junk_name", inner.class_name, (uintptr_t)junk, 8 },
		{ "wild_index", field(*inner.const_method, "ConstMethod", "_name_index"), -1, 2 },
		{ "wild_scopes", field(nmethod, "nmethod", "_scopes_pcs_offset"), INT32_MAX, 4 },
		{ "empty_frame", field(nmethod, "CodeBlob", "_frame_size"), 0, 4 },
		{ "huge_frame", field(nmethod, "CodeBlob", "_frame_size"), INT32_MAX, 4 },
	};

	/* Every link in the junk leads back to the junk. */
	for (size_t i = 0; i < sizeof(junk) / sizeof(*junk); i++)
		junk[i] = (uintptr_t)junk;
	for (size_t i = 0; i < sizeof(damages) / sizeof(*damages); i++) {
		if (!strcmp(kind, damages[i].kind))
			work_with(kind, damages[i].place, damages[i].value, damages[i].size,
				  seconds);
	}
}
