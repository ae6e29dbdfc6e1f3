/*
 * The mappings of kernel code in a profile.
 *
 * A kernel address would tell its reader where the kernel was loaded, which the kernel keeps secret
 * (KASLR). So each of these mappings starts at 0, and an address is an offset in the text of the
 * kernel, of a module or of a BPF program. It is 0 if the start of that text is not known.
 */
#pragma once

#include "daemon/profile/profile.h"

#define KERNEL_MAPPING_PATH "[kernel.kallsyms]"
#define BPF_MAPPING_PATH "[bpf]"

/* Tells whether @path is one of those two paths, or a module's name in brackets. */
bool is_kernel_mapping(const char *path);
bool location_is_kernel(const struct profile *profile, const struct profile_location *location);
