/* What the files of CPython's runtime share. */
#pragma once

#include "daemon/runtimes/python/line_table.h"
#include "daemon/runtimes/python/recognise.h"
#include "daemon/runtimes/runtime.h"

struct python_file {
	struct interpreter interpreter;
	struct python_interpreter python;
};

struct python_code {
	struct runtime_code code;
	struct python_lines lines; /* its items are the `ranges` */
	struct python_line ranges[];
};
