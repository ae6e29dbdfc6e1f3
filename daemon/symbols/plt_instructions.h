/*
 * Decodes PLT stubs on the architectures whose instructions are 32-bit words. Linkers vary the
 * length and the alignment of a stub, so each decoder looks around @address for the instructions
 * that every stub has. It fills in the stub's start, size and slot.
 */
#pragma once

#include "daemon/binary/elf_file.h"
#include "daemon/symbols/plt_stub.h"

typedef bool plt_decoder(const struct elf_file *file, const struct span *section, uint64_t address,
			 struct plt_stub *stub);

plt_decoder plt_decode_arm64, plt_decode_arm, plt_decode_ppc64;
