/* The runtime of HotSpot, OpenJDK's virtual machine. It needs nothing from BPF. */
#include "daemon/runtimes/runtime.h"

#include "daemon/runtimes/hotspot/walk/walk.h"

struct jvm_file {
	struct interpreter interpreter;
	struct jvm_build build;
	char version[12];
};

static bool is_own_file(const char *name)
{
	return !strcmp(name, "libjvm.so");
}

static struct interpreter *recognise(const struct image *image)
{
	struct jvm_build build;
	const char *obstacle;

	if (!jvm_recognise(image, &build, &obstacle))
		return NULL;

	struct jvm_file *file = new_object(struct jvm_file);

	file->build = build;
	if (build.version)
		snprintf(file->version, sizeof(file->version), "%u", build.version);
	file->interpreter = (struct interpreter){
		.runtime = &hotspot_runtime,
		.version = file->version,
		.obstacle = obstacle,
		.cure = "start it with `-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
			"-XX:+DumpPerfMapAtExit` to see its compiled methods",
	};
	return &file->interpreter;
}

/* The counters of a JVM that is running already should be read before its first sample. */
static struct managed_process *process_open(const struct interpreter *interpreter,
					    const struct process *process, uint64_t bias)
{
	struct jvm *jvm = new_object(struct jvm);

	jvm->managed.runtime = &hotspot_runtime;
	jvm->build = ((const struct jvm_file *)interpreter)->build;
	jvm->bias = bias;
	jvm_attach(jvm, process);
	return &jvm->managed;
}

static void process_close(struct managed_process *process)
{
	struct jvm *jvm = (struct jvm *)process;

	jvm_cache_deinit(&jvm->cache);
	free(jvm->attachment);
	free(jvm);
}

static bool walk(struct managed_process *process, struct process_view *view,
		 struct managed_run *run)
{
	struct jvm *jvm = (struct jvm *)process;

	view->was_unusual |= !jvm->attachment;
	if (!jvm_attach(jvm, view->process) || run->input->arch != jvm->convention.arch)
		return false;
	if (run->is_first)
		jvm_cache_trim(&jvm->cache);
	return jvm_walk(jvm, view, run);
}

const struct runtime hotspot_runtime = {
	.name = "java",
	.is_own_file = is_own_file,
	.recognise = recognise,
	.open = process_open,
	.close = process_close,
	.walk = walk,
};
