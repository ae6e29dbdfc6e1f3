#include "daemon/sources/spe/listing.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/sources/spe/operation.h"

static void word_print(FILE *out, bool wanted, const char *word)
{
	if (wanted && word) {
		putc_unlocked(' ', out);
		fputs_unlocked(word, out);
	}
}

static void address_print(FILE *out, unsigned int index, uint64_t payload)
{
	if (index == SPE_PC || index == SPE_BRANCH_TARGET)
		fprintf(out, "%s 0x%" PRIx64 " el%u ns=%d", index == SPE_PC ? "PC" : "TGT",
			spe_address_bits(payload), spe_exception_level(payload),
			spe_is_non_secure(payload));
	else if (index == SPE_DATA_VIRTUAL)
		fprintf(out, "VA 0x%" PRIx64, payload);
	else if (index == SPE_DATA_PHYSICAL)
		fprintf(out, "PA 0x%" PRIx64 " ns=%d ch=%" PRIu64 " pat=%" PRIx64,
			spe_address_bits(payload), spe_is_non_secure(payload), payload >> 62 & 1,
			payload >> 56 & 0xf);
	else
		fprintf(out, "ADDR 0x%" PRIx64 " (%u)", payload, index);
}

static void operation_print(FILE *out, unsigned int class, uint8_t payload)
{
	struct spe_operation operation = spe_operation_decode(class, payload);

	if (class == SPE_CLASS_BRANCH) {
		fputs_unlocked("B", out);
		word_print(out, operation.conditional, "COND");
		/* perf 6.1 knows none of the higher bits, and gives up if one is set. */
		word_print(out, operation.indirect && payload < 4, "IND");
	} else if (class == SPE_CLASS_MEMORY) {
		fputs_unlocked(operation.store ? "ST" : "LD", out);
		word_print(out, operation.atomic, "AT");
		word_print(out, operation.exclusive, "EXCL");
		word_print(out, operation.acquire_release, "AR");
		word_print(out, operation.subclass_in_listing, operation.subclass);
	} else if (class != SPE_CLASS_OTHER) {
		fprintf(out, "OP-TYPE 0x%x (%u)", payload, class);
	} else if (operation.vector_length) {
		fputs_unlocked("SVE-OTHER", out);
	} else {
		fputs_unlocked(operation.conditional ? "OTHER COND-SELECT" : "OTHER INSN-OTHER",
			       out);
	}
	if (operation.vector_length) {
		fprintf(out, " EVLEN %u", operation.vector_length);
		word_print(out, operation.floating_point, "FP");
		word_print(out, operation.predicated, "PRED");
		word_print(out, operation.gather_scatter, "SG");
	}
}

static void text_print(FILE *out, const struct spe_packet *packet)
{
	static const char *const counters[SPE_INDEX_COUNT] = { "TOT", "ISSUE", "XLAT" };
	uint64_t payload = packet->payload;

	switch (packet->type) {
	case SPE_BAD:
		fputs_unlocked("Bad packet!", out);
		break;
	case SPE_PAD:
		fputs_unlocked("PAD", out);
		break;
	case SPE_END:
		fputs_unlocked("END", out);
		break;
	case SPE_TIMESTAMP:
		fprintf(out, "TS %" PRId64, (int64_t)payload);
		break;
	case SPE_ADDRESS:
		address_print(out, packet->index, payload);
		break;
	case SPE_COUNTER:
		fprintf(out, "LAT %" PRIu64 " %s", payload, counters[packet->index] ?: "");
		break;
	case SPE_CONTEXT:
		fprintf(out, "CONTEXT 0x%" PRIx64 " el%u", payload, packet->index + 1);
		break;
	case SPE_OPERATION:
		operation_print(out, packet->index, payload);
		break;
	case SPE_EVENTS:
		fputs_unlocked("EV", out);
		for (; payload; payload &= payload - 1)
			word_print(out, true, spe_event_name(__builtin_ctzll(payload), true));
		break;
	case SPE_DATA_SOURCE:
		fprintf(out, "DATA-SOURCE %" PRId64, (int64_t)payload);
		break;
	}
}

void spe_listing_print(FILE *out, const struct spe_packet *packet, uint64_t offset)
{
	static const char digits[] = "0123456789abcdef";
	char bytes[3 * SPE_MAX_PACKET_SIZE + 1];

	memset(bytes, ' ', sizeof(bytes));
	for (size_t i = 0; i < packet->size; i++) {
		bytes[3 * i + 1] = digits[packet->bytes[i] >> 4];
		bytes[3 * i + 2] = digits[packet->bytes[i] & 0xf];
	}
	fprintf(out, ".  %08" PRIx64 ": ", offset);
	fwrite_unlocked(bytes, 1, sizeof(bytes), out);
	text_print(out, packet);
	putc_unlocked('\n', out);
}
