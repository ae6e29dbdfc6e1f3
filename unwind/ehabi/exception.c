#include "unwind/ehabi/exception.h"

#include <dwarf.h>

#include "unwind/code/analysis.h"

#define FRAME_SIZE 72

/* Each is indexed by the Thumb bit. */
struct pattern {
	uint8_t size, bytes[12];
};

/* ldr lr, [sp, #64]; add sp, #72; bx lr */
static const struct pattern after_call[] = {
	{ 12, { 0x40, 0xe0, 0x9d, 0xe5, 0x48, 0xd0, 0x8d, 0xe2, 0x1e, 0xff, 0x2f, 0xe1 } },
	{ 8, { 0xdd, 0xf8, 0x40, 0xe0, 0x12, 0xb0, 0x70, 0x47 } },
};

/* mov ip, r3; mov lr, r4; str r5, [ip, #-4]! */
static const struct pattern handler_entry[] = {
	{ 12, { 0x03, 0xc0, 0xa0, 0xe1, 0x04, 0xe0, 0xa0, 0xe1, 0x04, 0x50, 0x2c, 0xe5 } },
	{ 8, { 0x9c, 0x46, 0xa6, 0x46, 0x4c, 0xf8, 0x04, 0x5d } },
};

/*
 * The frame ends with sp, lr and pc, which start as the CFA and twice the return address. While
 * that holds, this gives lr; after that, 0.
 */
// clang-format off
static const uint8_t return_address[] = {
	DW_OP_dup, DW_OP_dup, DW_OP_lit12, DW_OP_minus, DW_OP_deref, DW_OP_eq,
	DW_OP_over, DW_OP_lit4, DW_OP_minus, DW_OP_deref, DW_OP_mul,
	DW_OP_swap, DW_OP_lit8, DW_OP_minus, DW_OP_deref,
	DW_OP_over, DW_OP_eq, DW_OP_mul,
};
// clang-format on

static bool is_at(const struct pattern patterns[2], const struct span *code, uint64_t pc)
{
	const struct pattern *pattern = &patterns[pc & 1];
	struct span rest = span_from(code, pc & ~UINT64_C(1));

	return rest.data && rest.size >= pattern->size &&
	       !memcmp(rest.data, pattern->bytes, pattern->size);
}

bool ehabi_exception_row(const struct site *site, const struct span *code, struct row *row)
{
	const struct arch *arch = site->module->arch;

	if (arch != &arch_arm || !is_at(after_call, code, site->pc))
		return false;
	/* The frame pointers are still in their registers. */
	inferred_row_init(row, arch);
	row->cfa = (struct rule){ RULE_IS_REGISTER, arch->sp, .offset = FRAME_SIZE };
	row->rules[arch->link] =
		(struct rule){ RULE_IS_EXPRESSION, .expression_size = sizeof(return_address),
			       .expression = return_address };
	return true;
}

bool ehabi_is_entering_handler(const struct site *site, const struct span *code)
{
	uint64_t move_size = site->pc & 1 ? 2 : 4;

	if (site->module->arch != &arch_arm || !site->interrupted)
		return false;
	for (uint64_t moves = 0; moves <= 2; moves++) {
		if (is_at(handler_entry, code, site->pc - moves * move_size))
			return true;
	}
	return false;
}
