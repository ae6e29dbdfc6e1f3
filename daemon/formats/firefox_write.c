/* Writes the settings and the facts of the whole profile, and puts the parts together. */
#include <fcntl.h>
#include <sys/param.h>
#include <zlib.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/base/json.h"
#include "daemon/formats/firefox.h"
#include "daemon/formats/firefox_parts.h"
#include "daemon/formats/folded.h"
#include "daemon/profile/millionths.h"

/* The viewer upgrades a profile of any earlier version of its formats. */
#define GECKO_VERSION 36
#define PROCESSED_VERSION 70

#define MAX_VISIBLE_THREADS 20

static void category_write(FILE *file, size_t category)
{
	static const char *const fixed[][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_NATIVE] = { "Native", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" },
		[CATEGORY_INTERPRETER] = { "Interpreter", "brown" },
	};
	/* The graphs leave out a category that is transparent and has the name "Idle". */
	static const char *const state_colors[STATE_NAME_COUNT] = {
		"transparent", "green", "magenta", "purple", "red", "lightblue", "darkgrey",
	};
	const char *name, *color;

	if (category < ARRAY_SIZE(fixed)) {
		name = fixed[category][0];
		color = fixed[category][1];
	} else if (category < CATEGORY_OF_STATES) {
		name = language_title(category - CATEGORY_OF_LANGUAGES);
		color = "blue";
	} else {
		name = category == CATEGORY_IDLE ? "Idle"
						 : state_names[category - CATEGORY_OF_STATES];
		color = state_colors[category - CATEGORY_OF_STATES];
	}
	fprintf(file, "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}", name,
		color);
}

static int heavier_first(const void *left, const void *right, void *context)
{
	const struct trace_task *threads = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(threads[b].weight, threads[a].weight) ?: COMPARE(a, b);
}

/* The viewer would choose by CPU time alone, and so hide a thread that is stuck on a lock. */
static void first_threads_write(FILE *file, const struct trace_tasks *tasks)
{
	size_t count = tasks->threads.count;
	scoped_free uint32_t *order = new_array(uint32_t, count);

	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), heavier_first, tasks->threads.items);
	COLUMN_WRITE(file, "initialVisibleThreads", i, MIN(count, MAX_VISIBLE_THREADS),
		     fprintf(file, "%" PRIu32, order[i]));
	fprintf(file, "\"initialSelectedThreads\":[%" PRIu32 "],", order[0]);
}

static void note_write(FILE *file, const char *label, const char *text)
{
	fprintf(file, "{\"label\":\"%s\",\"format\":\"string\",\"value\":", label);
	json_string_write(file, text);
	putc('}', file);
}

static void notes_write(const struct firefox_writer *writer)
{
	const struct profile *profile = writer->trace.profile;
	scoped_free char *notes = trace_notes(&writer->trace);
	bool has_type = writer->type < profile->sample_types.count;
	string_id type = has_type ? profile->sample_types.items[writer->type].type : 0;

	fputs("\"extra\":[{\"label\":\"unspool\",\"entries\":[", writer->file);
	note_write(writer->file, "Sample type", profile_string(profile, type));
	for (char *rest = notes, *line; (line = strtok_r(rest, "\n", &rest));) {
		putc(',', writer->file);
		note_write(writer->file, "Note", line);
	}
	fputs("]}],", writer->file);
}

static bool has_language(const struct trace_stacks *stacks)
{
	for (size_t id = 0; id < intern_count(&stacks->frames); id++) {
		if (trace_frame(stacks, id)->kind == TRACE_FRAME_LANGUAGE)
			return true;
	}
	return false;
}

static void time_write(FILE *file, const char *key, uint64_t time)
{
	char text[MILLIONTHS_TEXT_SIZE];

	fprintf(file, "\"%s\":%s,", key, millionths_format((int64_t)time, text));
}

static void meta_write(const struct firefox_writer *writer, const char *title)
{
	const struct trace_samples *samples = &writer->trace.samples;
	FILE *file = writer->file;

	fputs("\"meta\":{\"product\":", file);
	json_string_write(file, title);
	fprintf(file, ",\"version\":%d,\"preprocessedProfileVersion\":%d,", GECKO_VERSION,
		PROCESSED_VERSION);
	time_write(file, "interval", samples->period);
	time_write(file, "startTime", samples->date);
	time_write(file, "profilingStartTime", 0);
	/*
	 * Without times, a longer range would suggest that nothing ran after its first instant.
	 * With them, the viewer's sums of time deltas must not be rounded past the end.
	 */
	time_write(file, "profilingEndTime",
		   samples->has_times ? samples->duration + MILLISECOND / 1000 : samples->period);
	COLUMN_WRITE(file, "categories", i, CATEGORY_OF_STATES + STATE_NAME_COUNT,
		     category_write(file, i));
	first_threads_write(file, &writer->trace.tasks);
	notes_write(writer);
	fprintf(file, "\"usesOnlyOneStackType\":%s,",
		has_language(&writer->trace.stacks) ? "false" : "true");
	fputs("\"markerSchema\":[{\"name\":\"Wait\",\"fields\":[],\"colorField\":\"color\","
	      "\"display\":[\"marker-chart\",\"marker-table\"]}],"
	      "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
	      "\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
	      "\"sourceCodeIsNotOnSearchfox\":true},",
	      file);
}

static void json_write(struct firefox_writer *writer, const char *title)
{
	const struct intern *names = &writer->trace.stacks.named->names;

	writer->idle_node = trace_stacks_add_marker(&writer->trace.stacks, TRACE_NONE,
						    "[no samples]", TRACE_FRAME_STATE, TRACE_IDLE);
	for (size_t id = 0; id < intern_count(names); id++)
		intern_add_string(&writer->strings, intern_key(names, id));
	putc('{', writer->file);
	meta_write(writer, title);
	firefox_threads_write(writer);
	firefox_tables_write(writer);
	fputs("}\n", writer->file);
	intern_deinit(&writer->strings);
}

static ssize_t gzip_write(void *cookie, const char *data, size_t size)
{
	return (ssize_t)gzfwrite(data, 1, size, cookie);
}

static int gzip_close(void *cookie)
{
	return gzclose_w(cookie) == Z_OK ? 0 : EOF;
}

static int gzipped_json_write(struct firefox_writer *writer, const char *title)
{
	cookie_io_functions_t functions = { .write = gzip_write, .close = gzip_close };
	int copy = fcntl(fileno(writer->file), F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return -errno;
	writer->file = allocated(fopencookie(allocated(gzdopen(copy, "wb1")), "w", functions));
	json_write(writer, title);

	bool failed = ferror(writer->file);

	return fclose(writer->file) != 0 || failed ? -(errno ?: EIO) : 0;
}

int firefox_write(struct named_stacks *stacks, const char *title, bool is_gzipped, FILE *file)
{
	struct firefox_writer writer = { .file = file, .type = folded_type(stacks->profile) };
	int r = trace_fill(&writer.trace, stacks, writer.type);

	if (r == 0 && is_gzipped)
		r = gzipped_json_write(&writer, title);
	else if (r == 0)
		json_write(&writer, title);
	trace_deinit(&writer.trace);
	return r;
}
