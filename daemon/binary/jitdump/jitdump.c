#include "daemon/binary/jitdump/jitdump.h"

#include <sys/param.h>
#include <utlist.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/binary/jitdump/parser.h"
#include "daemon/binary/jitdump/stdio_buffer.h"
#include "daemon/os/user_file.h"

#define CHUNK_SIZE (2 * JITDUMP_MAX_RECORD_SIZE)
/* How much is read for one sample, and how much more before a profile is named. */
#define BYTES_FOR_SAMPLE (8 << 20)
#define BYTES_FOR_NAMING (1 << 30)
#define BUFFER_TRIES 3
/* A sample is walked a little later than it is added, and samples are not quite in order. */
#define KEPT_HISTORY (10 * SECOND)
/*
 * A period lasts this long, or for an eighth of the time since the last record. A JIT that has
 * stopped compiling thus adds few periods, and so few distinct stacks.
 */
#define MIN_PERIOD (100 * MILLISECOND)
#define PERIOD_DIVISOR 8
/* A record that reaches the file this long after its time has been waiting in a buffer. */
#define MAX_WRITE_DELAY SECOND
/* A buffer that is flushed because it is full leaves a multiple of this in the file. */
#define BLOCK_SIZE 4096

/* What is known of the file that is being followed. */
struct followed_file {
	int fd;
	int *open_files;
	char *path;
	struct jitdump_parser parser;
	struct stdio_stream stream;
	uint64_t size;
	uint64_t last_read;   /* when the last read began */
	uint64_t last_end;    /* the same for the last one that reached the end of the file */
	bool is_accepted;     /* its owner has been checked */
	bool flushes_records; /* it has been seen to end after a record, and within a block */
	bool hides_records;   /* a record has come late, from a buffer that cannot be read */
	bool looks_complete;  /* nothing suggests that the writer holds back a record */
};

struct jitdump {
	struct image *image;
	struct followed_file file;
	struct jit_timeline timeline;
	uint64_t horizon, last_sample;
	uint64_t clock_offset;	    /* unspool's own CLOCK_MONOTONIC less that of the samples */
	struct jit_period *periods; /* the oldest first */
	bool has_warned_of_size;
};

struct jitdump *jitdump_new(struct image *image, uint64_t clock_offset)
{
	struct jitdump *dump = new_object(struct jitdump);

	dump->image = image;
	dump->clock_offset = clock_offset;
	dump->file.fd = -1;
	return dump;
}

static void file_close(struct followed_file *file)
{
	if (file->open_files)
		--*file->open_files;
	fd_drop(&file->fd);
	free(file->path);
	jitdump_parser_deinit(&file->parser);
	*file = (struct followed_file){ .fd = -1 };
}

static void file_refuse(struct followed_file *file, const char *fault)
{
	log_warning("the jitdump %s is refused, as it %s", file->path, fault);
	file_close(file);
}

void jitdump_free(struct jitdump *dump)
{
	if (!dump)
		return;
	file_close(&dump->file);
	jit_timeline_deinit(&dump->timeline);
	while (dump->periods)
		free(take_replacing(dump->periods, dump->periods->next));
	free(dump);
}

/* Frees the periods and the replaced code that no sample needs any longer. */
static void history_trim(struct jitdump *dump)
{
	uint64_t needed = dump->last_sample - MIN(dump->last_sample, KEPT_HISTORY);

	while (dump->periods && !dump->periods->users && dump->periods->last < needed) {
		struct jit_period *oldest = dump->periods;

		DL_DELETE(dump->periods, oldest);
		free(oldest);
	}
	jit_timeline_forget(&dump->timeline,
			    dump->periods ? MIN(dump->periods->first, needed) : needed);
}

static bool is_too_large(const struct jitdump *dump)
{
	return dump->timeline.bytes > JITDUMP_MAX_BYTES ||
	       jit_timelines_bytes() > JITDUMP_MAX_TOTAL_BYTES;
}

static void bytes_parse(struct jitdump *dump, const struct bytes *bytes)
{
	struct followed_file *file = &dump->file;
	size_t before = dump->timeline.bytes;

	file->parser.latest = monotonic_now() - dump->clock_offset;
	jitdump_parse(&file->parser, (struct span){ bytes->items, bytes->count, 0 });
	dump->horizon = MAX(dump->horizon, file->parser.last_time);
	if (dump->timeline.bytes == before)
		return;
	history_trim(dump);
	if (!is_too_large(dump))
		return;
	if (!take_replacing(dump->has_warned_of_size, true))
		log_warning("the jitdump %s takes too much memory, so older code loses its names",
			    file->path);
	jit_timeline_forget(&dump->timeline, UINT64_MAX);
	if (!is_too_large(dump))
		return;
	jit_timeline_deinit(&dump->timeline);
	/* The code that is loaded from now on may replace code that has been forgotten. */
	jit_timeline_add(&dump->timeline, &(struct jit_load){ .end = UINT64_MAX });
}

/* Replaces @bytes by up to a chunk of the file, from the parser's position on. */
static void chunk_read(const struct followed_file *file, struct bytes *bytes)
{
	uint64_t position = file->parser.position;
	size_t wanted = MIN(file->size - MIN(file->size, position), CHUNK_SIZE);

	bytes->count = 0;
	if (!wanted)
		return;

	ssize_t count = pread(file->fd, array_extend(bytes, wanted), wanted, (off_t)position);

	bytes->count = MAX(count, 0);
}

/* Updates file->size. Returns false if the file has been truncated to be written afresh. */
static bool size_update(struct followed_file *file)
{
	uint8_t header[JITDUMP_HEADER_SIZE];
	struct stat status;

	if (!user_file_status(file->fd, &status) || (uint64_t)status.st_size < file->size)
		return false;
	if (take_replacing(file->size, status.st_size) == (uint64_t)status.st_size ||
	    !file->parser.position || file->size < sizeof(header))
		return true;
	return pread(file->fd, header, sizeof(header), 0) == sizeof(header) &&
	       !memcmp(header, file->parser.header, sizeof(header));
}

/* Parses the file as far as it goes, and returns false if that takes more than *@allowed bytes. */
static bool file_parse(struct jitdump *dump, int64_t *allowed)
{
	struct followed_file *file = &dump->file;
	scoped_free struct bytes chunk = { 0 };

	do {
		if (*allowed <= 0 || file->parser.fault)
			return false;
		chunk_read(file, &chunk);
		bytes_parse(dump, &chunk);
		*allowed -= (int64_t)chunk.count;
	} while (chunk.count == CHUNK_SIZE);
	return true;
}

/* Parses the torn end of the file together with the writer's buffer, which continues it. */
static enum stdio_result buffer_parse(struct jitdump *dump)
{
	struct followed_file *file = &dump->file;
	uint64_t position = file->parser.position;
	scoped_free struct bytes bytes = { 0 };
	struct stat status;

	if (!file->stream.list)
		return STDIO_NO_STREAM;
	chunk_read(file, &bytes);

	enum stdio_result result =
		stdio_buffer_read(&file->stream, position - MIN(position, file->size), &bytes);

	/* A process that has just ended has no stream, but may have flushed it first. */
	if (!user_file_status(file->fd, &status) || (uint64_t)status.st_size != file->size)
		return STDIO_BUSY;
	bytes_parse(dump, &bytes);
	return result;
}

/*
 * Without the writer's buffer, the end of the file is the only evidence that no load is missing. A
 * writer that is known to hold back whole records is believed only if it has never reused memory.
 */
static void end_judge(struct jitdump *dump)
{
	struct followed_file *file = &dump->file;
	const struct jitdump_parser *parser = &file->parser;

	file->hides_records |= parser->first_time < file->last_end &&
			       file->last_end - parser->first_time > MAX_WRITE_DELAY;
	file->last_end = file->last_read;
	if (!jitdump_parser_is_at_end(parser, file->size))
		return;
	file->flushes_records |= file->size % BLOCK_SIZE != 0;
	file->looks_complete =
		parser->is_closed ||
		(file->flushes_records && !(file->hides_records && dump->timeline.has_reuse));
}

static void news_read(struct jitdump *dump, int64_t allowed)
{
	struct followed_file *file = &dump->file;
	enum stdio_result result = STDIO_BUSY;

	if (!file->is_accepted)
		return;
	file->last_read = monotonic_now() - dump->clock_offset;
	file->looks_complete = false;
	file->parser.first_time = UINT64_MAX;
	for (int i = 0; i < BUFFER_TRIES && result == STDIO_BUSY; i++) {
		if (!size_update(file)) {
			file_close(file);
			return;
		}
		if (!file_parse(dump, &allowed))
			break;
		result = buffer_parse(dump);
	}
	if (file->parser.fault)
		file_refuse(file, file->parser.fault);
	else if (result == STDIO_NO_STREAM)
		end_judge(dump);
	else if (result == STDIO_READ && !file->parser.is_lost)
		dump->horizon = MAX(dump->horizon, file->last_read);
}

void jitdump_follow(struct jitdump *dump, const struct jitdump_file *file)
{
	news_read(dump, BYTES_FOR_SAMPLE);
	if (dump->file.looks_complete)
		dump->horizon = MAX(dump->horizon, dump->last_sample);
	jitdump_timeline_interrupt(&dump->timeline, dump->horizon);
	file_close(&dump->file);
	dump->file = (struct followed_file){
		.fd = file->fd,
		.open_files = file->open_files,
		.path = allocated(strdup(file->path)),
		.parser = { &dump->timeline, .clock_offset = file->clock_offset,
			    .earliest = file->started },
		.stream = { .process.tid = file->pid },
	};
}

bool jitdump_is_unchecked(const struct jitdump *dump)
{
	return dump->file.fd >= 0 && !dump->file.is_accepted;
}

void jitdump_check(struct jitdump *dump, uid_t user, uint64_t stream_list)
{
	struct followed_file *file = &dump->file;
	struct stat status;

	if (!user_file_status(file->fd, &status) || status.st_uid != user) {
		file_refuse(file, "belongs to another user than its process");
	} else if (!user_file_is_readable(file->fd)) {
		file_refuse(file, "is on a file system that a user serves; write it elsewhere");
	} else {
		file->is_accepted = true;
		file->parser.owner = file->stream.process.user = user;
		file->stream.device = status.st_dev;
		file->stream.inode = status.st_ino;
		file->stream.list = stream_list;
	}
}

void jitdump_add_sample(struct jitdump *dump, uint64_t time)
{
	dump->last_sample = MAX(dump->last_sample, time);
	if (time > dump->file.last_read)
		news_read(dump, BYTES_FOR_SAMPLE);
	if (time <= dump->horizon || !dump->file.is_accepted)
		return;

	struct jit_period *period = dump->periods ? dump->periods->prev : NULL;

	/* A period that began before the last record would take in the loads since then. */
	if (!period || period->first <= dump->horizon ||
	    time > period->first + MAX(MIN_PERIOD, (time - dump->horizon) / PERIOD_DIVISOR)) {
		history_trim(dump);
		period = new_object(struct jit_period);
		*period = (struct jit_period){ .image = dump->image, .first = time, .last = time };
		DL_APPEND(dump->periods, period);
	}
	period->first = MIN(period->first, time);
	period->last = MAX(period->last, time);
}

struct jit_period *jitdump_period(const struct jitdump *dump, uint64_t time)
{
	if (time <= dump->horizon || !dump->periods)
		return NULL;

	struct jit_period *period = dump->periods->prev;

	while (period->first > time && period != dump->periods)
		period = period->prev;
	return period->first <= time && time <= period->last ? period : NULL;
}

static const struct jit_load *load_find(const struct jitdump *dump, uint64_t address, uint64_t time)
{
	if (time > dump->horizon && !dump->file.looks_complete)
		return NULL;
	return jit_timeline_find(&dump->timeline, address, time);
}

struct jit_position jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time)
{
	const struct jit_load *load = load_find(dump, address, time);

	return load ? (struct jit_position){ load->function, address - load->start }
		    : (struct jit_position){ 0 };
}

struct published_code jitdump_code(const struct jitdump *dump, uint64_t address, uint64_t time)
{
	const struct jit_load *load = load_find(dump, address, time);
	const struct jit_function *function = load ? load->function : NULL;

	if (!function) {
		bool is_doubtful = dump->timeline.has_reuse && time > dump->horizon &&
				   !dump->file.looks_complete;

		return (struct published_code){ is_doubtful, .may_be_replaced = is_doubtful };
	}
	if (function->code)
		return (struct published_code){ load->time,
						true,
						{ function->code, function->size, load->start } };
	return (struct published_code){
		load->time,
		.may_be_replaced = load != jit_timeline_find(&dump->timeline, address, UINT64_MAX),
	};
}

void jitdump_catch_up(struct jitdump *dump)
{
	news_read(dump, BYTES_FOR_NAMING);
}

struct jit_position jitdump_find_in_period(const struct jitdump *dump, uint64_t address,
					   const struct jit_period *period)
{
	const struct jit_load *load = load_find(dump, address, period->last);

	if (!load || (load->time > period->first && !load->is_first))
		return (struct jit_position){ 0 };
	return (struct jit_position){ load->function, address - load->start };
}

bool jitdump_is_behind(const struct jitdump *dump, const struct jit_period *period)
{
	return period->last > dump->horizon && dump->file.is_accepted && !dump->file.looks_complete;
}
