/* Loads the BPF programs that read x86's vector registers, and reads what they deliver. */
#pragma once

#include "daemon/sources/bpf/sampler.h"
#include "daemon/sources/registers/xsave.h"

struct vectors;

/* Whether the kernel has the patch that lets BPF read vector registers directly. */
bool vectors_are_direct(void);
/* Says how they are read, in words that follow "read". */
const char *vectors_means(bool direct);

/* From now on, @sampler's samples of user mode are followed by these registers' values. */
int vectors_open(struct sampler *sampler, struct vector_shape shape, bool direct,
		 struct vectors **result);
void vectors_close(struct vectors *vectors);

/* It becomes readable when the ring should be read. */
int vectors_fd(const struct vectors *vectors);

/* Every record before this position is of a sample that is in the sampler's ring by now. */
uint64_t vectors_end(const struct vectors *vectors);

/*
 * Takes the next record before @end. @values is as xsave_extract() stores them and valid until the
 * next call, or NULL if that sample gets none.
 */
bool vectors_take(struct vectors *vectors, uint64_t end, struct sample_key *sample,
		  const uint8_t **values);
