/*
 * Rewrites a C++ symbol into the older mangling that libiberty reads.
 *
 * Since version 18, clang also mangles the declarations of template parameters, concepts and
 * requires-clauses (Itanium C++ ABI, 5.1.5.10). They only tell overloads apart, and no demangler
 * shows them in a name. They cannot simply be cut out, because later back references count the
 * types within them. So the whole name is parsed, and each back reference is written out.
 */
#pragma once

#include <stdbool.h>

/*
 * Returns @symbol without those parts, and without its parameters unless @with_parameters is set.
 * Returns NULL if the symbol is malformed or grows too long. This recurses on its input, so only
 * the DWARF worker may call it.
 */
char *mangling_simplify(const char *symbol, bool with_parameters);
