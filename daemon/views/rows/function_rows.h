/*
 * Decides which copies are one function of the source, and gives each function a row with a
 * distinct text.
 *
 * The copies that share a name are divided by their parameters, then by program, by source file and
 * by line. A step divides them only if it has evidence of two functions, and only then does it add
 * a qualifier to their text: `convert(int)`, `process [server]`, `helper [util.c]`, `{closure#0}
 * [main.rs:12]`. Two builds differ in folders and lines, so those are evidence only within one
 * build.
 */
#pragma once

#include "daemon/views/rows/function_copies.h"

/*
 * Adds the text of each row to @names. Returns, for each copy, the id of its row's text. The caller
 * frees the array.
 */
uint32_t *function_rows_name(struct function_copies *copies, struct intern *names);
