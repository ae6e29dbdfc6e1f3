#include "daemon/record/register_stage.h"

#include <sys/epoll.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash_table.h"
#include "daemon/base/log.h"
#include "daemon/binary/image.h"
#include "daemon/record/frame_names.h"
#include "daemon/record/sample_line.h"
#include "daemon/sources/bpf/vectors.h"

#define BATCH_INTERVAL (SECOND / 4)
/* A preempted task that has not run again by then gets no values. */
#define VECTOR_PATIENCE (2 * SECOND)
/* Past this, samples leave early. */
#define MAX_HELD_BYTES (32 << 20)

struct held_sample {
	struct sample_key key;
	UT_hash_handle hh;
	size_t size;
	bool awaits_vectors;

	struct sample_record record;
	struct snapshot snapshot;
	uint32_t name; /* of its leaf, in `names` */
	enum unwind_status status;
	size_t depth;
	struct frame frames[]; /* each holds its image; then comes room for the vectors */
};

struct register_stage {
	struct stage_context context;
	struct register_machine machine;
	struct vector_shape shape;
	size_t vectors_size;
	struct vectors *vectors;
	uint64_t vectors_end;

	struct held_sample *held; /* by key, and in order of arrival */
	size_t held_bytes;
	uint64_t last_batch;

	FILE *file;
	struct frame_names names;
	ARRAY(char) labels;
	struct register_counts counts;
};

int register_stage_open(const struct stage_context *context, struct register_stage **result)
{
	struct register_stage *stage = *result = new_object(struct register_stage);
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	stage->context = *context;
	stage->machine = register_machine_probe();
	stage->shape = vector_shape_of(&context->options->registers);
	stage->vectors_size = vector_bytes(stage->shape) + mask_bytes(stage->shape);
	if (!stage->vectors_size)
		return 0;

	bool direct = vectors_are_direct();
	int r = vectors_open(context->sampler, stage->shape, direct, &stage->vectors);

	stage->counts.vector_means = vectors_means(direct);
	if (r == 0 &&
	    epoll_ctl(context->epoll, EPOLL_CTL_ADD, vectors_fd(stage->vectors), &readable) < 0)
		return error_set(errno, "cannot wait for registers: %m; raise `ulimit -n`");
	return r;
}

void register_stage_close(struct register_stage *stage)
{
	if (!stage)
		return;
	stage->file = NULL;
	register_stage_flush(stage);
	vectors_close(stage->vectors);
	frame_names_deinit(&stage->names);
	free(stage->labels.items);
	free(stage);
}

void register_stage_set_file(struct register_stage *stage, FILE *file)
{
	stage->file = file;
}

struct register_counts register_stage_counts(const struct register_stage *stage)
{
	return stage->counts;
}

/* Each name and each value ends with a zero byte. */
static struct span labels_format(struct register_stage *stage, const struct snapshot *snapshot)
{
	const struct capture_options *options = stage->context.options;
	char text[REGISTER_TEXT_SIZE];

	stage->labels.count = 0;
	array_for_each(wanted, &options->registers) {
		if (!options->register_labels || !snapshot_text(snapshot, wanted, text))
			continue;

		char *pair = array_extend(&stage->labels, strlen(wanted->name) + strlen(text) + 2);

		stpcpy(stpcpy(pair, wanted->name) + 1, text);
	}
	return (struct span){ (const uint8_t *)stage->labels.items, stage->labels.count, 0 };
}

static void oldest_release(struct register_stage *stage)
{
	const struct stage_context *context = &stage->context;
	scoped_free struct held_sample *sample = stage->held;

	tally_add(context->tallies, 0,
		  &(struct unwound_sample){ &sample->record, sample->status, sample->frames,
					    sample->depth,
					    labels_format(stage, &sample->snapshot) });
	if (stage->file && !ferror(stage->file))
		sample_line_write(stage->file, &sample->record,
				  frame_name(&stage->names, sample->name, &context->naming),
				  &sample->snapshot, &context->options->registers);
	stage->counts.user_samples += snapshot_is_user_mode(&sample->snapshot);
	stage->counts.with_vectors += sample->snapshot.vectors != NULL;

	for (size_t i = 0; i < sample->depth; i++)
		image_unref(sample->frames[i].owner);
	stage->held_bytes -= sample->size;
	HASH_DELETE(hh, stage->held, sample);
}

/* Up to the first sample that is younger than @deadline and still awaits something. */
static void batch_release(struct register_stage *stage, uint64_t deadline)
{
	while (stage->held && (!stage->held->awaits_vectors || stage->held->key.time <= deadline ||
			       stage->held_bytes > MAX_HELD_BYTES / 2))
		oldest_release(stage);
	if (stage->file)
		fflush(stage->file);
}

static void vectors_join(struct register_stage *stage)
{
	struct sample_key key;
	const uint8_t *values;

	while (stage->vectors && vectors_take(stage->vectors, stage->vectors_end, &key, &values)) {
		struct held_sample *sample;

		HASH_FIND(hh, stage->held, &key, sizeof(key), sample);
		if (!sample)
			continue;
		sample->awaits_vectors = false;
		if (values)
			sample->snapshot.vectors =
				memcpy(sample->frames + sample->depth, values, stage->vectors_size);
	}
}

void register_stage_begin(struct register_stage *stage)
{
	if (stage->vectors)
		stage->vectors_end = vectors_end(stage->vectors);
}

/* The stack starts elsewhere if kernel frames are left out, and is empty if mappings were lost. */
static struct frame leaf_of(const struct register_stage *stage, const struct held_sample *sample)
{
	bool is_user_mode = snapshot_is_user_mode(&sample->snapshot);

	if (sample->depth && !is_marker(sample->frames) &&
	    (is_user_mode || sample->record.kernel_frame_count))
		return sample->frames[0];
	return (struct frame){ snapshot_ip(&sample->snapshot),
			       is_user_mode ? NULL : stage->context.kernel, FRAME_NATIVE };
}

void register_stage_add(struct register_stage *stage, const struct sample *sample,
			const struct unwound_sample *unwound)
{
	const struct frame *frames = unwound->frames;
	size_t depth = unwound->depth;
	const struct sample_record *record = sample->record;
	size_t size = sizeof(struct held_sample) + depth * sizeof(*frames) + stage->vectors_size;
	struct held_sample *held = allocated(malloc(size));

	*held = (struct held_sample){
		.key = { record->time, record->cpu },
		.size = size,
		.record = *record,
		.snapshot = {
			.kernel_abi = stage->machine.abi,
			.has_words = event_has_registers(&stage->context.options->event),
			.vector_granules = record->abi == ABI_ARM64 ? record->vector_granules : 0,
			.shape = stage->shape,
		},
		.status = unwound->status,
		.depth = depth,
	};
	memcpy(held->snapshot.words, sample->interrupted, sizeof(held->snapshot.words));
	held->awaits_vectors = stage->vectors && snapshot_is_user_mode(&held->snapshot);
	for (size_t i = 0; i < depth; i++) {
		held->frames[i] = frames[i];
		if (frames[i].owner)
			image_ref(frames[i].owner);
	}
	if (stage->file)
		held->name = frame_names_add(&stage->names, leaf_of(stage, held));
	HASH_ADD(hh, stage->held, key, sizeof(held->key), held);

	stage->held_bytes += size;
	if (stage->held_bytes > MAX_HELD_BYTES)
		batch_release(stage, 0);
}

void register_stage_end(struct register_stage *stage, uint64_t now)
{
	vectors_join(stage);
	if (now - stage->last_batch < BATCH_INTERVAL)
		return;
	batch_release(stage, now > VECTOR_PATIENCE ? now - VECTOR_PATIENCE : 0);
	stage->last_batch = now;
}

void register_stage_flush(struct register_stage *stage)
{
	batch_release(stage, UINT64_MAX);
}
