# DWARF that takes minutes to read: very many functions that share one very long list of ranges.
# It describes slow::read(), which --wrap=main puts between libc and main.
	.text
	.globl __wrap_main
__wrap_main:
	jmp _ZN4slow4readEv

	.type _ZN4slow4readEv, @function
_ZN4slow4readEv:
	.cfi_startproc
	push %rax
	.cfi_adjust_cfa_offset 8
	call __real_main
	pop %rdx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size _ZN4slow4readEv, . - _ZN4slow4readEv

	.section .note.GNU-stack, "", @progbits

	.section .debug_abbrev
	.byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0	# a unit: low_pc and a byte of length
	.byte 2, 0x2e, 0, 0x55, 0x17, 0, 0		# a function: ranges
	.byte 0

	.section .debug_info
	.long 2f - 1f
1:	.short 4
	.long 0
	.byte 8, 1
	.quad _ZN4slow4readEv
	.byte 8
	.rept 200000
	.byte 2
	.long 0
	.endr
	.byte 0
2:
	.section .debug_ranges
	.rept 100000
	.quad 100, 101
	.endr
	.quad 0, 0
