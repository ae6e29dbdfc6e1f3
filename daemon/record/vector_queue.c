#include "daemon/record/vector_queue.h"

#include "daemon/base/clock.h"
#include "daemon/base/hash_table.h"
#include "daemon/record/frame_table.h"
#include "daemon/sources/registers/snapshot.h"
#include "daemon/sources/source.h"

/* A preempted task that has not run again by then gets no values. */
#define MAX_WAIT (2 * SECOND)
/* Past this, the older half of the samples leaves early. */
#define MAX_HELD_BYTES (32 << 20)

struct held_sample {
	struct sample_key key;
	UT_hash_handle hh;
	size_t size;

	struct sample sample; /* without its user state, which the walk has used */
	struct snapshot snapshot;
	struct walked_stack stack; /* each frame holds a reference to its owner */
	uint8_t *vectors;
	uint64_t data[]; /* the frames, the values, the labels, and room for the vectors */
};

/* Copies @size bytes to *@next and advances that. Returns the copy. */
static const void *copy_next(uint8_t **next, const void *bytes, size_t size)
{
	if (size)
		memcpy(*next, bytes, size);
	return take_replacing(*next, *next + size);
}

static struct held_sample *held_sample_new(const struct sample *sample,
					   const struct walked_stack *stack)
{
	size_t frames_size = stack->depth * sizeof(struct frame);
	size_t values_size = sample->source->type_count * sizeof(int64_t);
	size_t size = sizeof(struct held_sample) + frames_size + values_size + sample->labels.size +
		      vector_shape_bytes(sample->interrupted->shape);
	struct held_sample *held = allocated(malloc(size));
	uint8_t *next = (uint8_t *)held->data;

	*held = (struct held_sample){ .key = { sample->time, sample->cpu },
				      .size = size,
				      .sample = *sample,
				      .snapshot = *sample->interrupted,
				      .stack = *stack };
	held->stack.frames = copy_next(&next, stack->frames, frames_size);
	held->sample.values = copy_next(&next, sample->values, values_size);
	held->sample.labels.data = copy_next(&next, sample->labels.data, sample->labels.size);
	held->sample.frames = held->stack.frames;
	held->sample.user = NULL;
	held->sample.interrupted = &held->snapshot;
	held->vectors = next;
	for (size_t i = 0; i < stack->depth; i++)
		frame_ref(&stack->frames[i]);
	return held;
}

static void oldest_release(struct vector_queue *queue)
{
	scoped_free struct held_sample *held = queue->held;

	queue->release(queue->context, &held->sample, &held->stack);
	for (size_t i = 0; i < held->stack.depth; i++)
		frame_unref(&held->stack.frames[i]);
	queue->held_bytes -= held->size;
	HASH_DELETE(hh, queue->held, held);
}

void vector_queue_add(struct vector_queue *queue, const struct sample *sample,
		      const struct walked_stack *stack)
{
	if (!queue->held && !sample->awaits_vectors) {
		queue->release(queue->context, sample, stack);
		return;
	}

	struct held_sample *held = held_sample_new(sample, stack);

	HASH_ADD(hh, queue->held, key, sizeof(held->key), held);
	queue->held_bytes += held->size;
	if (queue->held_bytes <= MAX_HELD_BYTES)
		return;
	while (queue->held && queue->held_bytes > MAX_HELD_BYTES / 2)
		oldest_release(queue);
}

void vector_queue_complete(struct vector_queue *queue, uint64_t time, uint32_t cpu,
			   const uint8_t *values)
{
	const struct sample_key key = { time, cpu };
	struct held_sample *held;

	/* NOLINTNEXTLINE: the analyzer takes the bytes of the key for uninitialised. */
	HASH_FIND(hh, queue->held, &key, sizeof(key), held);
	if (!held)
		return;
	held->sample.awaits_vectors = false;
	if (values)
		held->snapshot.vectors =
			memcpy(held->vectors, values, vector_shape_bytes(held->snapshot.shape));
}

void vector_queue_release_ready(struct vector_queue *queue, uint64_t now)
{
	while (queue->held &&
	       (!queue->held->sample.awaits_vectors || queue->held->key.time + MAX_WAIT <= now))
		oldest_release(queue);
}

void vector_queue_flush(struct vector_queue *queue)
{
	while (queue->held)
		oldest_release(queue);
}
