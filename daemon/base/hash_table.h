/*
 * Includes uthash, for tables from which entries are also removed. If it runs out of memory, the
 * program ends, as it does for any other allocation.
 */
#pragma once

#include "daemon/base/memory.h"

#define uthash_fatal(message) allocated(NULL)
#include <uthash.h>
