/*
 * Puts Python's frames among the native frames.
 *
 * Each call of _PyEval_EvalFrameDefault runs a group of Python frames, which become the callees of
 * that native frame. From 3.11 on, each group has a mark on the C stack, and the native frame that
 * holds the mark is the group's. Before 3.11 a group is a single frame, and the calls are counted.
 */
#pragma once

#include "daemon/runtimes/runtime.h"

void python_join(struct join *join);
