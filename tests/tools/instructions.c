/*
 * instructions FILE < ADDRESSES
 *
 * For each hexadecimal address, prints what the decoder makes of the instruction there:
 * "SIZE FLOW TARGET MOVE". MOVE is what it adds to the stack pointer, or "?".
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/binary/image.h"
#include "unwind/code/path.h"

static void instruction_print(const struct module *module, uint64_t address)
{
	static const char *const flows[] = {
		[FLOW_NEXT] = "next",	  [FLOW_CALL] = "call",		[FLOW_JUMP] = "jump",
		[FLOW_RETURN] = "return", [FLOW_COMPUTED] = "computed", [FLOW_STOP] = "stop",
	};
	const struct arch *arch = module->arch;
	struct span code = module_segment(module, address);
	struct instruction instruction;
	struct path path;

	arch->instructions->decode(&code, address, &instruction);
	path_init(&path, address);
	path_apply(&path, arch, &instruction);
	printf("%u %s %" PRIx64 " ", instruction.size, flows[instruction.flow], instruction.target);

	struct value sp = path.registers[arch->sp];

	if (sp.kind == VALUE_SUM && sp.base == arch->sp)
		printf("%d\n", sp.offset);
	else
		puts("?");
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: FILE < ADDRESSES");

	struct image *image = image_from_file(argv[1]);

	if (!image || !image_load(image) || !image->module.arch)
		errx(2, "%s is no ELF file that we can unwind", argv[1]);
	for (char line[32]; fgets(line, sizeof(line), stdin);)
		instruction_print(&image->module, strtoull(line, NULL, 16));
	image_unref(image);
	return 0;
}
