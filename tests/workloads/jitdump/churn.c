/*
 * churn SECONDS WRITER ENDING: a JIT that puts new functions at a few addresses again and again,
 * and writes a jitdump of them.
 *
 * caller_K calls the generated function outer_K, which calls inner_K, which calls leaf_K. The
 * native functions thus show which names are right. The generated functions have no frame records,
 * and the size of their frames depends on K. The call in each is at line 100 + K of kind_K.src.
 *
 * WRITER is "direct", "stdio", "hidden" for a buffer that unspool cannot read, or "untabled" to
 * write no unwind tables. ENDING is "exit", "kill", "delete" to remove the file at once, or "fork"
 * to have children share the file.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../workload.h"

#define KINDS 5
#define SLOTS 3
#define SLOT_SIZE 64
#define CALLS_PER_LOAD 40
#define ROUNDS_PER_FORK 16

enum {
	LOAD,
	MOVE,
	LINES,
	CLOSE,
	TABLE
};

struct buffer {
	uint8_t bytes[8192];
	size_t size;
};

static void put(struct buffer *buffer, const void *data, size_t size)
{
	memcpy(buffer->bytes + buffer->size, data, size);
	buffer->size += size;
}

#define PUT(buffer, type, ...) put(buffer, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

#if defined(__x86_64__)
#define MACHINE EM_X86_64
#define CALL_OFFSET 19
#define CODE_SIZE 26

static void code_make(struct buffer *code, struct buffer *cie, struct buffer *fde, int kind)
{
	uint8_t frame = 8 + 16 * kind;

	PUT(code, uint8_t, 0x48, 0x83, 0xec, frame);			 /* sub $frame, %rsp */
	PUT(code, uint8_t, 0xb9, 0, 0x40, 0, 0, 0xff, 0xc9, 0x75, 0xfc); /* count %ecx down */
	PUT(code, uint8_t, 0x48, 0x89, 0xf8, 0x48, 0x89, 0xf7);		 /* shift the arguments */
	PUT(code, uint8_t, 0xff, 0xd0);					 /* call *%rax */
	PUT(code, uint8_t, 0x48, 0x83, 0xc4, frame, 0xc3);		 /* add $frame, %rsp; ret */
	PUT(cie, uint8_t, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0);
	PUT(fde, uint8_t, 0x44, 0x0e, frame + 8, 0x55, 0x0e, 8);
}
#elif defined(__aarch64__)
#define MACHINE EM_AARCH64
#define CALL_OFFSET 28
#define CODE_SIZE 44

static void code_make(struct buffer *code, struct buffer *cie, struct buffer *fde, int kind)
{
	uint8_t frame = 16 + 16 * kind;

	PUT(code, uint32_t, 0xd10003ff | frame << 10, 0xf90003fe); /* sub sp; str x30, [sp] */
	PUT(code, uint32_t, 0xd2880009, 0xf1000529, 0x54ffffe1);   /* count x9 down */
	PUT(code, uint32_t, 0xaa0003e9, 0xaa0103e0);		   /* shift the arguments */
	PUT(code, uint32_t, 0xd63f0120);			   /* blr x9 */
	PUT(code, uint32_t, 0xf94003fe, 0x910003ff | frame << 10); /* ldr x30, [sp]; add sp */
	PUT(code, uint32_t, 0xd65f03c0);			   /* ret */
	PUT(cie, uint8_t, 30, 1, 0x1b, 0x0c, 31, 0, 0, 0, 0, 0);
	PUT(fde, uint8_t, 0x44, 0x0e, frame, 0x44, 0x9e, frame / 8, 0x5c, 0xde, 0x44, 0x0e, 0);
}
#endif

static int dump;
static FILE *stream;
static bool is_hidden, has_tables;
static struct buffer held;
static uint64_t last_index;

static void dump_write(const struct buffer *record)
{
	if (stream) {
		fwrite(record->bytes, 1, record->size, stream);
		return;
	}
	put(&held, record->bytes, record->size);

	size_t size = is_hidden ? held.size / 4096 * 4096 : held.size;

	if (size && write(dump, held.bytes, size) != (ssize_t)size)
		abort();
	memmove(held.bytes, held.bytes + size, held.size -= size);
}

static void record_write(uint32_t type, const struct buffer *body)
{
	struct buffer record = { 0 };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	PUT(&record, uint32_t, type, 16 + body->size);
	PUT(&record, uint64_t, now.tv_sec * UINT64_C(1000000000) + now.tv_nsec);
	put(&record, body->bytes, body->size);
	dump_write(&record);
}

static void lines_write(uintptr_t address, int kind)
{
	const uint32_t offsets[] = { 0, CALL_OFFSET }, lines[] = { 1 + kind, 100 + kind };
	struct buffer body = { 0 };

	PUT(&body, uint64_t, address, 2);
	for (int i = 0; i < 2; i++) {
		PUT(&body, uint64_t, address + offsets[i]);
		PUT(&body, uint32_t, lines[i], 0);
		body.size += sprintf((char *)body.bytes + body.size, "kind_%d.src", kind) + 1;
	}
	record_write(LINES, &body);
}

/* The table is a CIE of 24 bytes, an FDE of 32, and a header that nothing reads. */
static void table_write(const struct buffer *cie, const struct buffer *fde)
{
	struct buffer body = { 0 };

	PUT(&body, uint64_t, 24 + 32 + 20, 20, 0);
	PUT(&body, uint32_t, 20, 0);
	PUT(&body, uint8_t, 1, 'z', 'R', 0, 1, 0x78);
	put(&body, cie->bytes, cie->size);
	PUT(&body, int32_t, 28, 28, -((CODE_SIZE + 7) / 8 * 8 + 32), CODE_SIZE);
	PUT(&body, uint8_t, 0);
	put(&body, fde->bytes, 15);
	body.size += 20;
	record_write(TABLE, &body);
}

static void function_load(uint8_t *at, const char *role, int kind)
{
	struct buffer code = { 0 }, cie = { 0 }, fde = { 0 }, body = { 0 };

	code_make(&code, &cie, &fde, kind);
	memcpy(at, code.bytes, code.size);
	lines_write((uintptr_t)at, kind);
	if (has_tables)
		table_write(&cie, &fde);
	PUT(&body, uint32_t, getpid(), gettid());
	last_index++;
	PUT(&body, uint64_t, (uintptr_t)at, (uintptr_t)at, code.size, last_index);
	body.size += sprintf((char *)body.bytes + body.size, "%s_%d", role, kind) + 1;
	put(&body, code.bytes, code.size);
	record_write(LOAD, &body);
}

static void last_function_move(const uint8_t *from, uint8_t *to)
{
	struct buffer body = { 0 };

	memcpy(to, from, CODE_SIZE);
	PUT(&body, uint32_t, getpid(), gettid());
	PUT(&body, uint64_t, (uintptr_t)to, (uintptr_t)from, (uintptr_t)to, CODE_SIZE, last_index);
	record_write(MOVE, &body);
}

typedef void generated(void *callee, void *next_callee);

#define KIND(k)                                                                                    \
	FRAME static void leaf_##k(void)                                                           \
	{                                                                                          \
		for (int i = 0; i < 16384; i++)                                                    \
			no_tail_call();                                                            \
	}                                                                                          \
	FRAME static void caller_##k(void *outer, void *inner)                                     \
	{                                                                                          \
		for (int i = 0; i < CALLS_PER_LOAD; i++)                                           \
			((generated *)outer)(inner, leaf_##k);                                     \
	}

KIND(0)
KIND(1)
KIND(2)
KIND(3)
KIND(4)

static void round_run(uint8_t *memory, unsigned int round)
{
	generated *const callers[KINDS] = { caller_0, caller_1, caller_2, caller_3, caller_4 };
	uint8_t *slots[SLOTS];
	int kind = (int)(round % KINDS);

	/* Every other round is offset, so that new functions also cover parts of old ones. */
	for (size_t i = 0; i < SLOTS; i++)
		slots[i] = memory + (round + i) % SLOTS * SLOT_SIZE + (size_t)round % 2 * 16;
	function_load(slots[0], "outer", kind);
	function_load(slots[1], "inner", kind);
	for (int i = 1; i < SLOTS; i++) {
		if (i > 1)
			last_function_move(slots[1], slots[i]);
		__builtin___clear_cache((char *)memory, (char *)memory + 4096);
		callers[kind](slots[0], slots[i]);
	}
}

static void dump_open(const char *writer, bool deletes)
{
	static char stream_buffer[1 << 15];
	struct buffer header = { 0 };
	char path[32];

	sprintf(path, "jit-%d.dump", getpid());
	dump = open(path, O_CREAT | O_TRUNC | O_RDWR, 0644);
	if (deletes)
		unlink(path);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) == MAP_FAILED)
		abort();
	has_tables = strcmp(writer, "untabled") != 0;
	is_hidden = !strcmp(writer, "hidden");
	if (!strcmp(writer, "stdio"))
		setvbuf(stream = fdopen(dump, "w"), stream_buffer, _IOFBF, sizeof(stream_buffer));
	PUT(&header, uint32_t, 0x4a695444, 1, 40, MACHINE, 0, getpid());
	PUT(&header, uint64_t, 0, 0);
	dump_write(&header);
}

/* The child has other code than its parent at the same addresses, and flushes its buffer's copy. */
static void child_run(uint8_t *memory, unsigned int round)
{
	if (fork()) {
		wait(NULL);
		return;
	}
	round_run(memory, round + 2);
	if (stream)
		fflush(stream);
	_exit(0);
}

int main(int argc, char **argv)
{
	uint8_t *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	double seconds = argument(argv, 1);
	const char *ending = argv[argc - 1];
	struct work work;

	dump_open(argv[2], !strcmp(ending, "delete"));
	work_begin(&work);
	for (unsigned int round = 0; !work_lasted(&work, seconds); round++) {
		round_run(memory, round);
		if (!strcmp(ending, "fork") && round % ROUNDS_PER_FORK == 0)
			child_run(memory, round);
	}
	work_end(&work);
	if (!strcmp(ending, "kill"))
		raise(SIGKILL);
	is_hidden = false;
	record_write(CLOSE, &(struct buffer){ 0 });
	return 0;
}
