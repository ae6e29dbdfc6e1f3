#include "daemon/symbols/plt_instructions.h"

#include "unwind/code/instruction.h"

#define MAX_STUB_SIZE 24

/* Reads a stub that starts at @at. Returns the address after it, or 0 if there is none. */
typedef uint64_t stub_parser(const struct elf_file *file, const struct span *code, uint64_t at,
			     uint64_t *slot);

/* The earliest start wins, since a stub also parses without its optional first instruction. */
static bool stub_around(stub_parser *read, const struct elf_file *file, const struct span *code,
			uint64_t address, struct plt_stub *stub)
{
	for (int distance = MAX_STUB_SIZE - 4; distance >= 0; distance -= 4) {
		uint64_t start = (address & ~UINT64_C(3)) - distance;
		uint64_t end = read(file, code, start, &stub->slot);

		if (end > address) {
			stub->start = start;
			stub->size = end - start;
			return true;
		}
	}
	return false;
}

/* Steps over the next instruction if its bits in @mask equal @wanted, and stores it in @word. */
static bool accept_masked(const struct span *code, uint64_t *at, uint32_t mask, uint32_t wanted,
			  uint32_t *word)
{
	uint32_t found = instruction_word(code, *at);

	if ((found & mask) != wanted)
		return false;
	*word = found;
	*at += 4;
	return true;
}

static bool accept_exact(const struct span *code, uint64_t *at, uint32_t wanted)
{
	uint32_t word;

	return accept_masked(code, at, UINT32_MAX, wanted, &word);
}

/* [bti c;] adrp x16; ldr x17, [x16, #low]; [add x16, x16, #low;] [autia1716;] br x17 */
static uint64_t arm64_read(const struct elf_file *file, const struct span *code, uint64_t at,
			   uint64_t *slot)
{
	uint32_t page, load, add;

	(void)file;
	accept_exact(code, &at, 0xd503245f);

	uint64_t own_page = at & ~UINT64_C(0xfff);

	if (!accept_masked(code, &at, 0x9f00001f, 0x90000010, &page) ||
	    !accept_masked(code, &at, 0xffc003ff, 0xf9400211, &load))
		return 0;
	accept_masked(code, &at, 0xffc003ff, 0x91000210, &add);
	accept_exact(code, &at, 0xd503219f);
	*slot = own_page + sign_extend(bits(page, 23, 5) << 2 | bits(page, 30, 29), 21) * 4096 +
		(uint64_t)bits(load, 21, 10) * 8;
	return accept_exact(code, &at, 0xd61f0220) ? at : 0;
}

/* An immediate is a byte, rotated right by twice the value of the four bits above it. */
static uint32_t arm_immediate(uint32_t word)
{
	uint32_t byte = bits(word, 7, 0), rotation = 2 * bits(word, 11, 8);

	return byte >> rotation | byte << (-rotation & 31);
}

/* An instruction reads the pc as its own address plus 8. */
static uint64_t arm_read(const struct elf_file *file, const struct span *code, uint64_t at,
			 uint64_t *slot)
{
	uint32_t word;

	(void)file;
	/* Thumb callers enter through `bx pc`, which a filler instruction follows. */
	accept_masked(code, &at, 0xffff, 0x4778, &word);

	/* ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; the distance */
	if (accept_exact(code, &at, 0xe59fc004)) {
		*slot = (uint32_t)(at + 8 + instruction_word(code, at + 8));
		return accept_exact(code, &at, 0xe08cc00f) && accept_exact(code, &at, 0xe59cf000)
			       ? at
			       : 0;
	}

	/* add ip, pc, #high; add ip, ip, #middle, once or twice; ldr pc, [ip, #low]! */
	uint32_t sum = at + 8;

	if (!accept_masked(code, &at, 0xfffff000, 0xe28fc000, &word))
		return 0;
	sum += arm_immediate(word);
	for (int i = 0; i < 2 && accept_masked(code, &at, 0xfffff000, 0xe28cc000, &word); i++)
		sum += arm_immediate(word);
	if (!accept_masked(code, &at, 0xfffff000, 0xe5bcf000, &word))
		return 0;
	*slot = sum + bits(word, 11, 0);
	return at;
}

/*
 * Returns the value of r2 in the file's code (ELFv2 ABI, "Table of Contents"), or 0 if the file has
 * several TOCs.
 */
static uint64_t toc_base(const struct elf_file *file)
{
	const GElf_Shdr *got = elf_file_section(file, ".got");
	struct span dynamic = elf_section_bytes(file, elf_file_section_of_type(file, SHT_DYNAMIC));
	struct cursor c = cursor_at(&dynamic, 0);

	for (int i = 0; i < 256 && cursor_left(&c); i++) {
		uint64_t tag = cursor_uint(&c, 8), value = cursor_uint(&c, 8);

		if (tag == DT_PPC64_OPT && (value & PPC64_OPT_MULTI_TOC))
			return 0;
	}
	return got ? got->sh_addr + 0x8000 : 0;
}

/* [std r2, 24(r1);] a load of r12, relative to the TOC, to r12 or to the pc; mtctr r12; bctr */
static uint64_t ppc64_read(const struct elf_file *file, const struct span *code, uint64_t at,
			   uint64_t *slot)
{
	uint32_t high = 0, low;
	bool from_toc = false;

	accept_exact(code, &at, 0xf8410018);
	*slot = at;
	if (accept_masked(code, &at, 0xfffc0000, 0x04100000, &high)) { /* pld */
		if (!accept_masked(code, &at, 0xffff0000, 0xe5800000, &low))
			return 0;
		*slot += sign_extend((uint64_t)bits(high, 17, 0) << 16 | bits(low, 15, 0), 34);
	} else {
		from_toc = !accept_masked(code, &at, 0xffff0000, 0x3d8c0000, &high);
		if (from_toc)
			accept_masked(code, &at, 0xffff0000, 0x3d820000, &high);
		if (!accept_masked(code, &at, 0xffff0003, high ? 0xe98c0000 : 0xe9820000, &low))
			return 0;
		*slot = (from_toc ? 0 : *slot) + sign_extend(high, 16) * 0x10000 +
			sign_extend(low, 16);
	}
	if (!accept_exact(code, &at, 0x7d8903a6) || !accept_exact(code, &at, 0x4e800420))
		return 0;

	uint64_t base = from_toc ? toc_base(file) : 0;

	*slot += base;
	return from_toc && !base ? 0 : at;
}

bool plt_decode_arm64(const struct elf_file *file, const struct span *section, uint64_t address,
		      struct plt_stub *stub)
{
	return stub_around(arm64_read, file, section, address, stub);
}

bool plt_decode_arm(const struct elf_file *file, const struct span *section, uint64_t address,
		    struct plt_stub *stub)
{
	return stub_around(arm_read, file, section, address, stub);
}

bool plt_decode_ppc64(const struct elf_file *file, const struct span *section, uint64_t address,
		      struct plt_stub *stub)
{
	return stub_around(ppc64_read, file, section, address, stub);
}
