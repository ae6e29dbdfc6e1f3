/*
 * Rewrites a C++ symbol into the older mangling that libiberty reads.
 *
 * Since version 18, clang also mangles the declarations of template parameters, concepts and
 * requires-clauses (Itanium C++ ABI, 5.1.5.10). They only tell overloads apart, and no demangler
 * shows them in a name. They cannot simply be cut out, because later back references count the
 * types within them. So we parse the whole name, and write each back reference out in full.
 */
#pragma once

#include <stdbool.h>

/*
 * @symbol without those parts, and without its parameters unless @with_parameters. NULL if it is
 * malformed or grows too long. This recurses on its input, so only the reader calls it.
 */
char *mangling_simplify(const char *symbol, bool with_parameters);
