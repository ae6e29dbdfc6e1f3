#include "daemon/sources/perf_data/sample_fields.h"

#include <sys/param.h>

#define BRANCH_SIZE 24
#define BRANCH_HAS_COUNTERS (1 << 19) /* since Linux 6.8 */

static size_t bit_count(uint64_t bits)
{
	return __builtin_popcountll(bits);
}

static uint64_t word_take(struct cursor *c, bool is_present)
{
	return is_present ? cursor_uint(c, 8) : 0;
}

static struct cursor items_take(struct cursor *c, uint64_t count, size_t item_size)
{
	/* No record has more than UINT16_MAX bytes, so a larger count still fails. */
	size_t size = MIN(count, UINT16_MAX) * item_size;
	const uint8_t *data = cursor_take(c, size);

	return (struct cursor){ .data = data, .size = data ? size : 0 };
}

/* perf makes all the events of a recording put their id at the same place. */
static const struct perf_attribute *attribute_find(const struct perf_header *header,
						   struct cursor c)
{
	if (!header->attributes.count)
		return NULL;

	uint64_t type = header->attributes.items[0].whole.sample_type;

	if (header->attributes.count == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return header->attributes.items;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		items_take(&c,
			   bit_count(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					     PERF_SAMPLE_ADDR)),
			   8);
	return perf_header_attribute(header, cursor_uint(&c, 8));
}

static void counters_take(struct cursor *c, uint64_t format, struct sample_fields *fields)
{
	size_t times = bit_count(format &
				 (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t size = 8 + 8 * bit_count(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	bool is_group = format & PERF_FORMAT_GROUP;
	uint64_t count = is_group ? cursor_uint(c, 8) : 1;

	items_take(c, times, 8);

	struct cursor counters = items_take(c, count, size);

	/* The total of a single event tells no more than the periods of its samples. */
	if (is_group && (format & PERF_FORMAT_ID)) {
		fields->counters = counters;
		fields->counter_size = size;
	}
}

static void branches_skip(struct cursor *c, uint64_t type)
{
	uint64_t count = cursor_uint(c, 8);

	word_take(c, type & PERF_SAMPLE_BRANCH_HW_INDEX);
	items_take(c, count, BRANCH_SIZE + (type & BRANCH_HAS_COUNTERS ? 8 : 0));
}

/* The room for the stack is followed by the number of bytes that the kernel could copy into it. */
static void stack_take(struct cursor *c, struct sample_fields *fields)
{
	uint64_t room = cursor_uint(c, 8);

	fields->stack = items_take(c, room, 1);

	uint64_t copied = word_take(c, room);

	fields->stack.size = MIN(fields->stack.size, copied);
	fields->stack_cut = room && copied >= room;
}

static void cgroup_take(struct cursor *c, const struct perf_event_attr *event,
			struct sample_fields *fields)
{
	uint64_t type = event->sample_type;

	word_take(c, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	items_take(c, bit_count(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)), 8);
	if (word_take(c, type & PERF_SAMPLE_REGS_INTR))
		items_take(c, bit_count(event->sample_regs_intr), 8);
	word_take(c, type & PERF_SAMPLE_PHYS_ADDR);
	fields->cgroup = cursor_uint(c, 8);
}

bool sample_fields_parse(const struct perf_header *header, struct cursor body,
			 struct sample_fields *fields)
{
	*fields = (struct sample_fields){ attribute_find(header, body), .pid = -1, .tid = -1 };
	if (!fields->attribute)
		return false;

	const struct perf_event_attr *event = &fields->attribute->whole;
	uint64_t type = event->sample_type;
	struct cursor *c = &body;

	word_take(c, type & PERF_SAMPLE_IDENTIFIER);
	fields->ip = word_take(c, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID) {
		fields->pid = (pid_t)cursor_uint(c, 4);
		fields->tid = (pid_t)cursor_uint(c, 4);
	}
	fields->time = word_take(c, type & PERF_SAMPLE_TIME);
	items_take(c, bit_count(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
		   8);
	fields->cpu = word_take(c, type & PERF_SAMPLE_CPU);
	fields->period = type & PERF_SAMPLE_PERIOD ? cursor_uint(c, 8)
			 : event->freq		   ? 1
						   : event->sample_period;
	if (type & PERF_SAMPLE_READ)
		counters_take(c, event->read_format, fields);
	fields->chain = items_take(c, word_take(c, type & PERF_SAMPLE_CALLCHAIN), 8);
	if (type & PERF_SAMPLE_RAW)
		cursor_take(c, cursor_uint(c, 4));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		branches_skip(c, event->branch_sample_type);
	fields->register_abi = word_take(c, type & PERF_SAMPLE_REGS_USER);
	if (fields->register_abi)
		fields->registers = items_take(c, bit_count(event->sample_regs_user), 8);
	if (type & PERF_SAMPLE_STACK_USER)
		stack_take(c, fields);
	if (type & PERF_SAMPLE_CGROUP)
		cgroup_take(c, event, fields);
	return !c->failed;
}
