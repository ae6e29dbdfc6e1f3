/*
 * The functions follow the grammar in section 5.1 of the Itanium C++ ABI. Each copies one
 * production from the input to the output. After a failure, the input reads as if it had ended.
 */
#include "daemon/symbols/mangling.h"

#include <ctype.h>
#include <string.h>

#include "daemon/base/bytes.h"

#define MAX_DEPTH 512
/* This limits all output, including the parts that are dropped again. */
#define MAX_WRITTEN (4 << 20)
#define DIGITS "0123456789"

/* What a back reference stands for (5.1.10). */
struct substitution {
	size_t offset, size; /* in `expansions` */
	/* It is a name of several parts, which needs N and E around it when used as a type. */
	bool is_nested;
};

struct rewriter {
	const char *at;
	bool failed;
	unsigned int depth;
	size_t written;
	struct bytes out, expansions;
	ARRAY(struct substitution) substitutions;
};

static void type(struct rewriter *r);
static void expression(struct rewriter *r);
static void template_argument(struct rewriter *r);
static void encoding(struct rewriter *r);
static void whole_encoding(struct rewriter *r);
static bool name(struct rewriter *r, bool is_type);

static void fail(struct rewriter *r)
{
	r->failed = true;
	r->at = "";
}

static bool next_is(const struct rewriter *r, const char *text)
{
	return !strncmp(r->at, text, strlen(text));
}

static bool is_one_of(char letter, const char *letters)
{
	return letter && strchr(letters, letter);
}

static void put(struct rewriter *r, const void *text, size_t size)
{
	r->written += size;
	if (r->written > MAX_WRITTEN)
		fail(r);
	else
		bytes_append(&r->out, text, size);
}

static void copy(struct rewriter *r, size_t size)
{
	if (strnlen(r->at, size) < size) {
		fail(r);
		return;
	}
	r->at += size;
	put(r, r->at - size, size);
}

static bool copy_if(struct rewriter *r, const char *text)
{
	if (!next_is(r, text))
		return false;
	copy(r, strlen(text));
	return true;
}

static void expect(struct rewriter *r, const char *text)
{
	if (!copy_if(r, text))
		fail(r);
}

static void copy_all_of(struct rewriter *r, const char *letters)
{
	copy(r, strspn(r->at, letters));
}

/* Copies items up to and including the E that ends them. */
static void list(struct rewriter *r, void (*item)(struct rewriter *))
{
	while (!r->failed && !copy_if(r, "E"))
		item(r);
}

/* Parses a production only to record its substitutions, and drops its output. */
static void drop(struct rewriter *r, void (*production)(struct rewriter *))
{
	size_t start = r->out.count;

	production(r);
	r->out.count = start;
}

static void nest(struct rewriter *r, void (*production)(struct rewriter *))
{
	if (++r->depth > MAX_DEPTH || r->failed)
		fail(r);
	else
		production(r);
	r->depth--;
}

/* Makes the output from @start on the next substitution. */
static void remember(struct rewriter *r, size_t start, bool is_nested)
{
	size_t size = r->out.count - start;

	r->written += size;
	if (r->failed || !size || r->written > MAX_WRITTEN) {
		fail(r);
		return;
	}
	array_append(&r->substitutions,
		     (struct substitution){ r->expansions.count, size, is_nested });
	bytes_append(&r->expansions, r->out.items + start, size);
}

/* Returns whether it wrote a name of several parts. */
static bool substitution(struct rewriter *r)
{
	if (islower((unsigned char)r->at[1])) {
		copy(r, 2);
		return false;
	}

	char *end;
	size_t index = strtoul(r->at + 1, &end, 36);

	if (*end != '_' || index >= MAX_WRITTEN ||
	    (index += end > r->at + 1) >= r->substitutions.count) {
		fail(r);
		return false;
	}
	r->at = end + 1;

	struct substitution found = r->substitutions.items[index];

	put(r, r->expansions.items + found.offset, found.size);
	return found.is_nested;
}

/* Puts N and E around the output from @start on. */
static void enclose(struct rewriter *r, size_t start)
{
	put(r, "EE", 2);
	if (r->failed)
		return;
	memmove(r->out.items + start + 1, r->out.items + start, r->out.count - start - 2);
	r->out.items[start] = 'N';
}

static void source_name(struct rewriter *r)
{
	size_t digits = strspn(r->at, DIGITS);

	if (digits && digits < 6)
		copy(r, digits + strtoul(r->at, NULL, 10));
	else
		fail(r);
}

/* Copies an optional number, and the underscore after it. */
static void ordinal(struct rewriter *r)
{
	copy_all_of(r, "n" DIGITS);
	expect(r, "_");
}

static void template_parameter(struct rewriter *r)
{
	expect(r, "T");
	/*
	 * libiberty cannot read the level of a parameter. Only a lambda's own parameters have one
	 * in a name, and libiberty prints those as auto.
	 */
	if (next_is(r, "L")) {
		r->at++;
		drop(r, ordinal);
	}
	ordinal(r);
}

static void requires_clause(struct rewriter *r)
{
	if (!next_is(r, "Q"))
		return;
	r->at++;
	drop(r, expression);
}

static bool next_is_declaration(const struct rewriter *r)
{
	return r->at[0] == 'T' && is_one_of(r->at[1], "ykntp");
}

static void parameter_declaration(struct rewriter *r)
{
	if (copy_if(r, "Tk")) {
		name(r, false);
	} else if (copy_if(r, "Tn")) {
		type(r);
	} else if (copy_if(r, "Tp")) {
		nest(r, parameter_declaration);
	} else if (copy_if(r, "Tt")) {
		while (next_is_declaration(r))
			nest(r, parameter_declaration);
		requires_clause(r);
		expect(r, "E");
	} else {
		expect(r, "Ty");
	}
}

static void template_arguments(struct rewriter *r)
{
	if (!copy_if(r, "I"))
		return;
	while (*r->at && !is_one_of(*r->at, "EQ"))
		nest(r, template_argument);
	requires_clause(r);
	expect(r, "E");
}

static void literal(struct rewriter *r)
{
	expect(r, "L");
	if (copy_if(r, "_Z") || copy_if(r, "Z")) {
		nest(r, whole_encoding);
	} else {
		type(r);
		copy_all_of(r, "n_abcdef" DIGITS);
	}
	expect(r, "E");
}

static void template_argument(struct rewriter *r)
{
	if (next_is_declaration(r)) {
		drop(r, parameter_declaration);
		nest(r, template_argument);
	} else if (copy_if(r, "X")) {
		expression(r);
		expect(r, "E");
	} else if (copy_if(r, "J")) {
		while (!r->failed && !copy_if(r, "E"))
			nest(r, template_argument);
	} else if (next_is(r, "L")) {
		literal(r);
	} else {
		type(r);
	}
}

static void closure_name(struct rewriter *r)
{
	while (next_is_declaration(r))
		drop(r, parameter_declaration);
	requires_clause(r);
	while (*r->at && !is_one_of(*r->at, "EQ"))
		type(r);
	requires_clause(r);
	expect(r, "E");
	ordinal(r);
}

static void operator_name(struct rewriter *r)
{
	if (copy_if(r, "cv")) {
		/* Template arguments after T_ are those of the operator, and not of the type. */
		size_t start = r->out.count;

		if (r->at[0] == 'T' && is_one_of(r->at[1], "_" DIGITS)) {
			template_parameter(r);
			remember(r, start, false);
		} else {
			type(r);
		}
	} else if (copy_if(r, "li")) {
		source_name(r);
	} else {
		copy(r, 2);
	}
}

/* Returns whether it names a function whose templates have no return type in the symbol. */
static bool unqualified_name(struct rewriter *r)
{
	bool is_special = false;

	while (copy_if(r, "W")) {
		size_t start = r->out.count - 1;

		copy_if(r, "P");
		source_name(r);
		remember(r, start, false);
	}
	r->at += next_is(r, "F"); /* a constrained friend */
	copy_if(r, "L");
	if (isdigit((unsigned char)*r->at)) {
		source_name(r);
	} else if (copy_if(r, "Ul")) {
		closure_name(r);
	} else if (copy_if(r, "Ut")) {
		ordinal(r);
	} else if (copy_if(r, "DC")) {
		list(r, source_name);
	} else if (copy_if(r, "CI")) {
		is_special = true;
		copy(r, 1);
		type(r);
	} else if (is_one_of(*r->at, "CD")) {
		is_special = true;
		copy(r, 2);
	} else if (islower((unsigned char)*r->at)) {
		is_special = next_is(r, "cv");
		operator_name(r);
	} else {
		fail(r);
	}
	while (copy_if(r, "B"))
		source_name(r);
	return is_special;
}

static bool next_is_decltype(const struct rewriter *r)
{
	return next_is(r, "Dt") || next_is(r, "DT");
}

static void decltype(struct rewriter * r)
{
	copy(r, 2);
	expression(r);
	expect(r, "E");
}

/* Copies what follows the N. Every prefix is a substitution, and so is the whole name of a type. */
static bool nested_name(struct rewriter *r, bool is_type)
{
	bool is_special = false, is_template = false;

	r->at += next_is(r, "H"); /* an explicit object parameter */
	copy_all_of(r, "rVKRO");

	size_t start = r->out.count;

	while (!r->failed && !next_is(r, "E")) {
		bool is_first = r->out.count == start;

		is_template = next_is(r, "I");
		if (is_template) {
			template_arguments(r);
		} else if (next_is(r, "S")) {
			substitution(r);
			continue;
		} else if (copy_if(r, "M")) {
			continue;
		} else if (next_is(r, "T")) {
			template_parameter(r);
		} else if (next_is_decltype(r)) {
			decltype(r);
		} else {
			is_special = unqualified_name(r);
		}
		if (is_type || !next_is(r, "E"))
			remember(r, start, !is_first);
	}
	expect(r, "E");
	return is_template && !is_special;
}

static void discriminator(struct rewriter *r)
{
	if (next_is(r, "__") && isdigit((unsigned char)r->at[2])) {
		copy(r, 2);
		ordinal(r);
	} else if (next_is(r, "_") && isdigit((unsigned char)r->at[1])) {
		copy(r, 2);
	}
}

/* Copies what follows the Z. */
static bool local_name(struct rewriter *r, bool is_type)
{
	size_t start = r->out.count - 1;
	bool has_return_type = false;

	nest(r, encoding);
	expect(r, "E");
	if (copy_if(r, "d"))
		ordinal(r);
	if (!copy_if(r, "s"))
		has_return_type = name(r, false);
	discriminator(r);
	if (is_type)
		remember(r, start, false);
	return has_return_type;
}

/* Returns whether a function of this name has its return type in the symbol. */
static bool name(struct rewriter *r, bool is_type)
{
	size_t start = r->out.count;
	bool is_special = false, is_nested = false;

	if (copy_if(r, "N"))
		return nested_name(r, is_type);
	if (copy_if(r, "Z"))
		return local_name(r, is_type);
	if (next_is(r, "S") && !next_is(r, "St")) {
		is_nested = substitution(r);
	} else {
		copy_if(r, "St");
		is_special = unqualified_name(r);
		if (is_type || next_is(r, "I"))
			remember(r, start, false);
	}

	bool is_template = next_is(r, "I");

	template_arguments(r);
	if (is_type && is_template)
		remember(r, start, is_nested);
	if (is_nested)
		enclose(r, start);
	return is_template && !is_special;
}

static void function_type(struct rewriter *r)
{
	if (copy_if(r, "DO")) {
		expression(r);
		expect(r, "E");
	} else if (copy_if(r, "Dw")) {
		list(r, type);
	}
	copy_if(r, "Do");
	copy_if(r, "Dx");
	expect(r, "F");
	copy_if(r, "Y");
	while (!r->failed && !copy_if(r, "E") && !copy_if(r, "RE") && !copy_if(r, "OE"))
		type(r);
}

static bool next_is_function_type(const struct rewriter *r)
{
	return r->at[0] == 'F' || (r->at[0] == 'D' && is_one_of(r->at[1], "oOwx"));
}

/* Copies the size of an array, a vector or a _BitInt. */
static void dimension(struct rewriter *r)
{
	if (!is_one_of(*r->at, "_" DIGITS))
		expression(r);
	ordinal(r);
}

/* Returns false if the type is not built in. Built-in types are not substitutions. */
static bool builtin_type(struct rewriter *r)
{
	if (is_one_of(*r->at, "vwbcahstijlmxynofdegz")) {
		copy(r, 1);
	} else if (r->at[0] == 'D' && is_one_of(r->at[1], "defhisuacn")) {
		copy(r, 2);
	} else if (copy_if(r, "DF")) {
		copy_all_of(r, DIGITS);
		copy(r, 1);
	} else if (next_is(r, "Dk") || next_is(r, "DK")) {
		/* A constrained auto or decltype(auto) becomes a plain one. */
		size_t end = r->out.count + 2;

		r->at += 2;
		put(r, r->at[-1] == 'k' ? "Da" : "Dc", 2);
		name(r, false);
		r->out.count = r->failed ? r->out.count : end;
	} else {
		return false;
	}
	return true;
}

/* Returns false if the type is a name instead. */
static bool compound_type(struct rewriter *r)
{
	size_t start = r->out.count;

	if (is_one_of(*r->at, "rVK")) {
		copy_all_of(r, "rVK");
		/* A method's qualifiers and its function type are one substitution. */
		nest(r, next_is_function_type(r) ? function_type : type);
	} else if (is_one_of(*r->at, "PROCG")) {
		copy(r, 1);
		type(r);
	} else if (next_is_function_type(r)) {
		function_type(r);
	} else if (next_is_decltype(r)) {
		decltype(r);
	} else if (copy_if(r, "Dp")) {
		type(r);
	} else if (copy_if(r, "A") || copy_if(r, "Dv")) {
		dimension(r);
		type(r);
	} else if (copy_if(r, "M")) {
		type(r);
		type(r);
	} else if (copy_if(r, "u")) {
		source_name(r);
		template_arguments(r);
	} else if (r->at[0] == 'U' && isdigit((unsigned char)r->at[1])) {
		copy(r, 1);
		source_name(r);
		template_arguments(r);
		type(r);
	} else if (next_is(r, "DB") || next_is(r, "DU")) {
		/* libiberty lacks _BitInt, but it prints a vendor's type by its name. */
		const char *sign = r->at[1] == 'U' ? "unsigned " : "";

		r->at += 2;

		int digits = (int)strspn(r->at, DIGITS);
		scoped_free char *text = string_format("%s_BitInt(%.*s)", sign, digits, r->at);
		scoped_free char *vendor_type = string_format("u%zu%s", strlen(text), text);

		drop(r, dimension);
		put(r, vendor_type, strlen(vendor_type));
	} else if (r->at[0] == 'T' && !is_one_of(r->at[1], "sue")) {
		template_parameter(r);
		if (next_is(r, "I"))
			remember(r, start, false);
		template_arguments(r);
	} else {
		return false;
	}
	remember(r, start, false);
	return true;
}

static void any_type(struct rewriter *r)
{
	if (builtin_type(r) || compound_type(r))
		return;
	r->at += next_is(r, "T") ? 2 : 0; /* struct, union or enum, written out */
	name(r, true);
}

static void type(struct rewriter *r)
{
	nest(r, any_type);
}

static void simple_id(struct rewriter *r)
{
	source_name(r);
	template_arguments(r);
}

static void base_unresolved_name(struct rewriter *r)
{
	if (copy_if(r, "on")) {
		operator_name(r);
		template_arguments(r);
	} else if (copy_if(r, "dn") && !isdigit((unsigned char)*r->at)) {
		type(r);
	} else {
		simple_id(r);
	}
}

/* Copies what follows the sr. */
static void qualified_unresolved_name(struct rewriter *r)
{
	if (copy_if(r, "N")) {
		type(r);
		template_arguments(r);
		list(r, simple_id);
	} else if (isdigit((unsigned char)*r->at)) {
		list(r, simple_id);
	} else {
		type(r);
		template_arguments(r);
	}
	base_unresolved_name(r);
}

static void requirement(struct rewriter *r)
{
	if (copy_if(r, "T")) {
		type(r);
	} else if (copy_if(r, "Q")) {
		expression(r);
	} else {
		expect(r, "X");
		expression(r);
		copy_if(r, "N");
		if (copy_if(r, "R"))
			name(r, false);
	}
}

static void items_up_to_underscore(struct rewriter *r, void (*item)(struct rewriter *))
{
	while (!r->failed && !copy_if(r, "_"))
		item(r);
}

/*
 * The operands of the operators in 5.1.6 that do not simply take two expressions: e is an
 * expression, t a type, n a name and o an operator. E, A and R are lists of expressions, template
 * arguments and requirements that end in E.
 */
static const char *operands_of(const char *code)
{
	static const struct {
		const char *codes, *operands;
	} operators[] = {
		{ "ps ng ad de co nt pp mm sz az te nx sp tw aw dl da gs sZ", "e" },
		{ "st at ti", "t" },
		{ "dc sc cc rc", "te" },
		{ "qu dX", "eee" },
		{ "cl cp il", "E" },
		{ "tl", "tE" },
		{ "sP", "A" },
		{ "rq", "R" },
		{ "di", "ne" },
		{ "fl fr", "oe" },
		{ "fL fR", "oee" },
		{ "tr", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		for (size_t at = 0; at < strlen(operators[i].codes); at += strlen("ps ")) {
			if (!strncmp(operators[i].codes + at, code, 2))
				return operators[i].operands;
		}
	}
	return "ee";
}

static void operation(struct rewriter *r)
{
	const char *operands = operands_of(r->at);

	if (!islower((unsigned char)*r->at))
		fail(r);
	if (!copy_if(r, "pp_") && !copy_if(r, "mm_"))
		copy(r, 2);
	for (; *operands; operands++) {
		if (*operands == 'e')
			expression(r);
		else if (*operands == 't')
			type(r);
		else if (*operands == 'n')
			source_name(r);
		else if (*operands == 'o')
			copy(r, 2);
		else if (*operands == 'E')
			list(r, expression);
		else
			list(r, *operands == 'A' ? template_argument : requirement);
	}
}

/*
 * Rewrites what follows an so or an mc. libiberty reads neither, so a subobject at an offset
 * becomes the call at(OBJECT, OFFSET).
 */
static void subobject(struct rewriter *r)
{
	static const char call[] = "cl2at";
	size_t start = r->out.count;

	drop(r, type);
	put(r, call, strlen(call));
	expression(r);
	if (is_one_of(*r->at, "n" DIGITS)) {
		put(r, "Li", 2);
		copy_all_of(r, "n" DIGITS);
		put(r, "EE", 2);
	} else if (!r->failed) {
		r->out.count -= strlen(call);
		memmove(r->out.items + start, r->out.items + start + strlen(call),
			r->out.count - start);
	}
	r->at += strspn(r->at, "_p" DIGITS);
	if (next_is(r, "E"))
		r->at++;
	else
		fail(r);
}

static void any_expression(struct rewriter *r)
{
	if (next_is(r, "L")) {
		literal(r);
	} else if (next_is(r, "T")) {
		template_parameter(r);
		template_arguments(r);
	} else if (copy_if(r, "fpT")) {
		return;
	} else if (next_is(r, "fp") || (next_is(r, "fL") && isdigit((unsigned char)r->at[2]))) {
		copy_all_of(r, "fLprVK" DIGITS);
		expect(r, "_");
	} else if (isdigit((unsigned char)*r->at) || next_is(r, "on") || next_is(r, "dn")) {
		base_unresolved_name(r);
	} else if (copy_if(r, "sr")) {
		qualified_unresolved_name(r);
	} else if (copy_if(r, "cv")) {
		type(r);
		if (copy_if(r, "_"))
			list(r, expression);
		else
			expression(r);
	} else if (copy_if(r, "nw") || copy_if(r, "na")) {
		items_up_to_underscore(r, expression);
		type(r);
		if (copy_if(r, "pi") || copy_if(r, "il") || next_is(r, "E"))
			list(r, expression);
	} else if (copy_if(r, "rQ")) {
		items_up_to_underscore(r, type);
		list(r, requirement);
	} else if (next_is(r, "so") || next_is(r, "mc")) {
		r->at += 2;
		subobject(r);
	} else if (copy_if(r, "u")) {
		source_name(r);
		list(r, template_argument);
	} else {
		operation(r);
	}
}

static void expression(struct rewriter *r)
{
	nest(r, any_expression);
}

static void call_offset(struct rewriter *r)
{
	if (copy_if(r, "v"))
		ordinal(r);
	else
		expect(r, "h");
	ordinal(r);
}

static void enable_if_attribute(struct rewriter *r)
{
	if (copy_if(r, "Ua9enable_if"))
		template_arguments(r);
}

static bool encoding_has_ended(const struct rewriter *r)
{
	return !*r->at || is_one_of(*r->at, "EQ.");
}

static void encoding_copy(struct rewriter *r, bool keeps_return_type)
{
	if (next_is(r, "Th") || next_is(r, "Tv") || next_is(r, "Tc")) {
		bool is_covariant = next_is(r, "Tc");

		copy(r, 1 + is_covariant);
		call_offset(r);
		if (is_covariant)
			call_offset(r);
	} else if (next_is(r, "TH") || next_is(r, "TW") || next_is(r, "TA")) {
		copy(r, 2);
	}

	bool has_return_type = name(r, false);

	drop(r, enable_if_attribute);
	if (has_return_type && !keeps_return_type && !encoding_has_ended(r)) {
		drop(r, type);
		put(r, "v", 1);
	}
	while (!encoding_has_ended(r))
		type(r);
	requires_clause(r);
}

/* The return type is not shown, and it has the most involved expressions, so it becomes void. */
static void encoding(struct rewriter *r)
{
	encoding_copy(r, false);
}

/* A function that is a template's argument is shown with its return type. */
static void whole_encoding(struct rewriter *r)
{
	encoding_copy(r, true);
}

char *mangling_simplify(const char *symbol, bool with_parameters)
{
	struct rewriter r = { .at = symbol };

	expect(&r, "_Z");
	if (with_parameters || next_is(&r, "T"))
		encoding(&r);
	else
		name(&r, false);
	put(&r, "", 1);
	free(r.expansions.items);
	free(r.substitutions.items);
	if (r.failed)
		free(take(r.out.items));
	return (char *)r.out.items;
}
