/* uthash, for tables whose entries come and go, with our answer to running out of memory. */
#pragma once

#include "daemon/base/memory.h"

#define uthash_fatal(message) allocated(NULL)
#include <uthash.h>
