/* Asks this CPU which registers it has. No other code for registers depends on the host. */
#include <sys/auxv.h>

#include "daemon/sources/registers/catalog.h"
#include "daemon/sources/registers/xsave.h"

#if defined(__x86_64__)
#include <cpuid.h>

/* Intel SDM volume 1, 13.2: "Enumeration of CPU Support for XSAVE Instructions". */
struct xsave_layout xsave_layout_probe(void)
{
	struct xsave_layout layout = { 0 };
	uint32_t a, b, c, d;

	__cpuid(1, a, b, c, d);
	if (!(c & bit_OSXSAVE))
		return layout;
	__asm__("xgetbv" : "=a"(layout.enabled), "=d"(d) : "c"(0));
	for (int component = XSAVE_YMM_HI128; component < XSAVE_COMPONENT_COUNT; component++) {
		__cpuid_count(0xd, component, a, b, c, d);
		layout.components[component] = (struct xsave_component){ b, a, c & 2 };
	}
	return layout;
}

struct register_machine register_machine_probe(void)
{
	struct xsave_layout layout = xsave_layout_probe();

	return (struct register_machine){ ABI_X86_64, xsave_vector_size(&layout), false };
}
#else
struct xsave_layout xsave_layout_probe(void)
{
	return (struct xsave_layout){ 0 };
}

struct register_machine register_machine_probe(void)
{
#if defined(__aarch64__)
	return (struct register_machine){ ABI_ARM64, 0, getauxval(AT_HWCAP) & HWCAP_SVE };
#elif defined(__powerpc64__)
	return (struct register_machine){ ABI_PPC64LE, 0, false };
#else
#error "this architecture has no ABI here; see docs/development/porting.md"
#endif
}
#endif
