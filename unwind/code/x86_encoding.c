#include "unwind/code/x86_encoding.h"

#define MAX_INSTRUCTION_SIZE 15
#define OTHER_OPCODE 0xffff

/*
 * What follows each opcode:
 *   .  nothing           m  ModRM               p  (it is a prefix)      x  (invalid)
 *   b  8 bits            B  ModRM, 8 bits       w  16 bits               e  24 bits
 *   z  16 or 32 bits     Z  ModRM, 16 or 32     v  16, 32 or 64 bits     o  an address
 *   f  a far pointer     g  ModRM, and an immediate if it is TEST
 */
static const char one_byte_map[] = "mmmmbz..mmmmbz.x"
				   "mmmmbz..mmmmbz.."
				   "mmmmbzp.mmmmbzp."
				   "mmmmbzp.mmmmbzp."
				   "................"
				   "................"
				   "..mmppppzZbB...."
				   "bbbbbbbbbbbbbbbb"
				   "BZBBmmmmmmmmmmmm"
				   "..........f....."
				   "oooo....bz......"
				   "bbbbbbbbvvvvvvvv"
				   "BBw.mmBZe.w..b.."
				   "mmmmbb..mmmmmmmm"
				   "bbbbbbbbzzfb...."
				   "p.pp..gg......mm";
static const char two_byte_map[] = "mmmmx.....x.xm.B"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmxxxxmmmmmmmm"
				   "......x.mxBxxxxx"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "BBBBmmm.mmmmmmmm"
				   "zzzzzzzzzzzzzzzz"
				   "mmmmmmmmmmmmmmmm"
				   "...mBmmm...mBmmm"
				   "mmmmmmmmmmBmmmmm"
				   "mmBmBBBm........"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm";

struct decoding {
	struct cursor c;
	bool is_64;
	bool other_address_size, has_segment;
	uint8_t rex;
};

static uint8_t prefixes_read(struct decoding *d, struct x86_fields *fields)
{
	for (;;) {
		uint8_t byte = cursor_uint(&d->c, 1);

		if (d->is_64 && (byte & 0xf0) == 0x40) {
			d->rex = byte;
			continue;
		}
		if (one_byte_map[byte] != 'p')
			return byte;
		d->rex = 0; /* REX counts only directly before the opcode */
		d->other_address_size |= byte == 0x67;
		d->has_segment |= byte == 0x64 || byte == 0x65;
		fields->short_operand |= byte == 0x66;
	}
}

/* VEX, EVEX and XOP reuse older opcodes, with a next byte that is invalid for those opcodes. */
static bool is_vector_prefix(const struct decoding *d, uint8_t opcode)
{
	struct cursor ahead = d->c;
	uint8_t next = cursor_uint(&ahead, 1);

	if (opcode == 0x8f)
		return (next & 0x1f) >= 8;
	return (opcode == 0xc4 || opcode == 0xc5 || opcode == 0x62) && (d->is_64 || next >= 0xc0);
}

static char vector_format_read(struct decoding *d, uint8_t prefix, struct x86_fields *fields)
{
	size_t size = prefix == 0xc5 ? 1 : prefix == 0x62 ? 3 : 2;
	uint64_t payload = cursor_uint(&d->c, size);
	unsigned int map = prefix == 0xc5 ? 1 : payload & (prefix == 0x62 ? 7 : 0x1f);
	uint8_t opcode = cursor_uint(&d->c, 1);

	/* This is vmovq with W set and the implied prefix 0x66. The payload holds B inverted. */
	if (d->is_64 && map == 1 && opcode == 0x7e && (payload & 0x8300) == 0x8100) {
		fields->opcode = 0x0f7e;
		d->rex = 0x48 | !(payload & 0x20);
	}
	if (map == 1)
		return two_byte_map[opcode];
	return map == 3 || map == 8 ? 'B' : map == 10 ? 'Z' : 'm';
}

static char opcode_read(struct decoding *d, struct x86_fields *fields)
{
	uint8_t opcode = prefixes_read(d, fields);

	fields->opcode = OTHER_OPCODE;
	if (is_vector_prefix(d, opcode))
		return vector_format_read(d, opcode, fields);
	if (opcode != 0x0f) {
		fields->opcode = opcode;
		return one_byte_map[opcode];
	}
	opcode = cursor_uint(&d->c, 1);
	if (opcode == 0x38 || opcode == 0x3a)
		cursor_take(&d->c, 1);
	else
		fields->opcode = 0x0f00 | opcode;
	return two_byte_map[opcode];
}

static void modrm_read(struct decoding *d, struct x86_fields *fields)
{
	unsigned int modrm = cursor_uint(&d->c, 1), mod = modrm >> 6, base = modrm & 7;
	size_t displacement_size = mod == 1 ? 1 : mod == 2 ? 4 : 0;
	bool has_sib = mod != 3 && base == 4;

	fields->reg = (int8_t)((modrm >> 3 & 7) | (d->rex & 4) << 1);
	fields->has_memory = mod != 3;
	fields->plain_memory = mod != 3 && !d->other_address_size && !d->has_segment;
	if (fields->has_memory && d->other_address_size && !d->is_64) {
		cursor_take(&d->c, mod == 0 && base == 6 ? 2 : mod);
		return;
	}
	if (has_sib) {
		unsigned int sib = cursor_uint(&d->c, 1);

		base = sib & 7;
		fields->plain_memory &= (sib >> 3 & 7) == 4 && !(d->rex & 2);
	}
	fields->rm = (int8_t)(base | (d->rex & 1) << 3);
	if (mod == 0 && base == 5) {
		fields->rm = d->is_64 && !has_sib ? X86_RIP : X86_NO_REGISTER;
		displacement_size = 4;
	}
	if (displacement_size)
		fields->displacement = cursor_sint(&d->c, displacement_size);
}

static size_t immediate_size(const struct decoding *d, const struct x86_fields *fields, char format)
{
	size_t operand = fields->short_operand && !(d->rex & 8) ? 2 : 4;

	switch (format) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return d->rex & 8 ? 8 : operand;
	case 'o':
		return (d->is_64 ? 8 : 4) >> d->other_address_size;
	case 'f':
		return operand + 2;
	case 'g':
		return (fields->reg & 7) > 1 ? 0 : fields->opcode & 1 ? operand : 1;
	default:
		return 0;
	}
}

bool x86_fields_read(const struct span *code, uint64_t address, bool is_64,
		     struct x86_fields *fields)
{
	struct span bytes = span_from(code, address);

	if (bytes.size > MAX_INSTRUCTION_SIZE)
		bytes.size = MAX_INSTRUCTION_SIZE;

	struct decoding d = { .c = cursor_at(&bytes, 0), .is_64 = is_64 };

	*fields = (struct x86_fields){ .reg = X86_NO_REGISTER, .rm = X86_NO_REGISTER };

	char format = opcode_read(&d, fields);

	fields->whole_word = is_64 ? d.rex & 8 : !fields->short_operand;
	fields->opcode_register = (int8_t)((fields->opcode & 7) | (d.rex & 1) << 3);
	if (format == 'm' || format == 'B' || format == 'Z' || format == 'g')
		modrm_read(&d, fields);

	size_t size = immediate_size(&d, fields, format);

	if (size)
		fields->immediate = cursor_sint(&d.c, size);
	fields->size = d.c.pos;
	return !d.c.failed && format != 'x';
}
