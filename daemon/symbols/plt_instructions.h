/*
 * PLT stubs on the architectures whose instructions are words. Linkers vary a stub's length and
 * its place, so each of these looks around @address for the instructions that every stub has.
 * They fill in the start, the size and the slot.
 */
#pragma once

#include "daemon/symbols/plt.h"

typedef bool plt_decoder(const struct elf_file *file, const struct span *section, uint64_t address,
			 struct plt_stub *stub);

plt_decoder plt_decode_arm64, plt_decode_arm, plt_decode_ppc64;
