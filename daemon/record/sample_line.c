#include "daemon/record/sample_line.h"

#include <inttypes.h>

#include "daemon/base/json.h"

void sample_line_write(FILE *file, const struct sample_record *record, const char *function,
		       const struct snapshot *snapshot, const struct register_list *registers)
{
	char text[REGISTER_TEXT_SIZE];

	fprintf(file,
		SAMPLE_LINE_START "%" PRIu64 ",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
				  ",\"cpu\":%u,\"mode\":\"%s\",\"ip\":\"0x%" PRIx64
				  "\",\"function\":",
		record->time, record->pid, record->tid, record->cpu,
		snapshot_is_user_mode(snapshot) ? "user" : "kernel", snapshot_ip(snapshot));
	json_string_write(file, function);
	fputs(",\"regs\":{", file);
	array_for_each(wanted, registers) {
		const char *comma = wanted == registers->items ? "" : ",";

		if (snapshot_text(snapshot, wanted, text))
			fprintf(file, "%s\"%s\":\"%s\"", comma, wanted->name, text);
		else
			fprintf(file, "%s\"%s\":null", comma, wanted->name);
	}
	fputs("}}\n", file);
}
