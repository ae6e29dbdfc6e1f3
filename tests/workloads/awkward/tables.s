/*
 * A library for x86-64 whose functions run correctly, but have awkward CFI. Like enter() in twin.c,
 * each takes a function and its argument, and calls it.
 */
	.set DW_CFA_def_cfa_offset, 0x0e
	.set DW_CFA_def_cfa_expression, 0x0f
	.set DW_OP_skip, 0x2f
	.set MAX_ENTRY_SIZE, 1 << 20
	.set CALLS, 1000

.macro begin name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro end name
	call *%rdi
	add $8, %rsp
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

.macro frame
	sub $8, %rsp
	.cfi_def_cfa_offset 16
.endm

/* Instructions that change nothing, but must be run for each address. */
.macro padding size
	.rept \size / 8
	.cfi_escape DW_CFA_def_cfa_offset, 8, DW_CFA_def_cfa_offset, 8, DW_CFA_def_cfa_offset, 8, DW_CFA_def_cfa_offset, 8
	.endr
.endm

	.text
begin plain
	frame
end plain

begin also_plain
	frame
end also_plain

begin endless_expression
	frame
	.cfi_escape DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff
end endless_expression

/* As a signal frame it need not move up the stack. */
begin own_caller
	.cfi_signal_frame
	frame
	.cfi_def_cfa_offset 0
	.cfi_offset %rip, -8
end own_caller

/* Each call goes to the next, and leaves a return address of its own in this one entry. */
begin enormous
	padding (MAX_ENTRY_SIZE-64)
	.rept CALLS
	call 1f
	ret
1:
	.endr
	frame
end enormous

begin oversized
	padding MAX_ENTRY_SIZE
	frame
end oversized

/* This section makes the file too large for unspool to keep a copy of it. */
	.section .filling
	.zero 3 << 20

	.section .note.GNU-stack, "", @progbits
