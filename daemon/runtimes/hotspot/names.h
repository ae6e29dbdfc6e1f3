/*
 * Turns the untrusted names in HotSpot's metadata into those that a profile shows.
 *
 * Each function returns a new string, or NULL if a name is not one that a class file can have.
 */
#pragma once

#include "unwind/cursor.h"

/* Only this many bytes of a name are read. A longer name is shown with "..." at its end. */
#define JAVA_MAX_SYMBOL_BYTES 512

/* Decodes modified UTF-8 (JVMS 4.4.7). @is_cut says that @bytes are only the start of the text. */
char *java_text_decode(struct span bytes, bool is_cut);

/*
 * Returns "shop.Cart.total" for the class "shop/Cart" and the method "total". What makes the name
 * of a hidden class differ from run to run is dropped, so "Cart$$Lambda$14+0x00007f3c01000a08"
 * becomes "Cart$$Lambda".
 */
char *java_function_name(const char *class_name, const char *method_name);

/* Returns "shop/Cart.java" for the class "shop/Cart$Item", whose source file is "Cart.java". */
char *java_source_path(const char *class_name, const char *source_file);
