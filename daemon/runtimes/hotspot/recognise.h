/* Tells from its contents whether a file is HotSpot's libjvm.so, and which version. */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/runtimes/hotspot/vm_structs.h"

struct jvm_build {
	struct vm_table_symbols tables[VM_TABLE_COUNT]; /* at link-time addresses */
	uint32_t version; /* the feature release, such as 17; 0 if it is unknown */
	uint16_t machine;
};

/* Sets @obstacle as in struct interpreter. */
bool jvm_recognise(const struct image *image, struct jvm_build *build, const char **obstacle);
