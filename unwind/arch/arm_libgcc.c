#include "unwind/arch/arm_libgcc.h"

#include <dwarf.h>

#define FRAME_SIZE 72

/* The code after the call: it loads the saved lr, releases the frame and returns. */
static const struct pattern {
	bool is_thumb;
	uint8_t size, bytes[12];
} after_call[] = {
	/* ldr lr, [sp, #64]; add sp, #72; bx lr */
	{ false, 12, { 0x40, 0xe0, 0x9d, 0xe5, 0x48, 0xd0, 0x8d, 0xe2, 0x1e, 0xff, 0x2f, 0xe1 } },
	{ true, 8, { 0xdd, 0xf8, 0x40, 0xe0, 0x12, 0xb0, 0x70, 0x47 } },
	/* Thumb-1 cannot load lr, and uses r3. */
	{ true, 6, { 0x10, 0x9b, 0x12, 0xb0, 0x18, 0x47 } },
};

/*
 * The frame ends with copies of sp, lr and pc. At first they hold the CFA, the return address and
 * the return address again. The expression gives lr as long as that is so, and 0 once libgcc has
 * begun to overwrite them.
 */
// clang-format off
static const uint8_t return_address[] = {
	DW_OP_dup, DW_OP_dup, DW_OP_lit12, DW_OP_minus, DW_OP_deref, DW_OP_eq,
	DW_OP_over, DW_OP_lit4, DW_OP_minus, DW_OP_deref, DW_OP_mul,
	DW_OP_swap, DW_OP_lit8, DW_OP_minus, DW_OP_deref,
	DW_OP_over, DW_OP_eq, DW_OP_mul,
};
// clang-format on

static bool is_after_call(const struct span *code, uint64_t pc)
{
	struct span rest = span_from(code, pc & ~UINT64_C(1));

	for (size_t i = 0; rest.data && i < ARRAY_SIZE(after_call); i++) {
		const struct pattern *pattern = &after_call[i];

		if (pattern->is_thumb == (pc & 1) && rest.size >= pattern->size &&
		    !memcmp(rest.data, pattern->bytes, pattern->size))
			return true;
	}
	return false;
}

bool arm_libgcc_row(const struct code_location *location, const struct span *code, struct row *row)
{
	const struct arch *arch = location->module->arch;

	if (!is_after_call(code, location->pc))
		return false;
	/* The frame pointers are still in their registers. */
	inferred_row_init(row, arch);
	row->cfa = (struct rule){ RULE_IS_REGISTER, arch->sp, .offset = FRAME_SIZE };
	row->rules[arch->link] =
		(struct rule){ RULE_IS_EXPRESSION, .expression_size = sizeof(return_address),
			       .expression = return_address };
	return true;
}
