#include "daemon/profile/pattern.h"

#include <dlfcn.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "daemon/base/dlopen.h"
#include "daemon/base/error.h"

#define SONAME "libpcre2-8.so.0"
#define PCRE2(function) LAZY(SONAME, pcre2_##function##_8)

enum {
	MAX_STEPS = 1000000,
	MAX_HEAP_KIB = 16 << 10
};

struct pattern {
	char *text;
	pcre2_code *code;
	pcre2_match_context *limits;
	pcre2_match_data *match;
	bool hit_limit;
};

int pattern_compile(const char *text, struct pattern **ret)
{
	PCRE2_UCHAR cause[160];
	PCRE2_SIZE offset;
	int status;

	if (!lazy_function_find(SONAME, "pcre2_compile_8"))
		return error_set(ENOENT, "%s; install the package that has " SONAME, dlerror());

	pcre2_code *code = PCRE2(compile)((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, PCRE2_UTF,
					  &status, &offset, NULL);

	if (!code) {
		PCRE2(get_error_message)(status, cause, sizeof(cause));
		return error_set(EINVAL,
				 "\"%.200s\" is not a regular expression: %s; "
				 "put \\ before each of ()[]*+?. that stands for itself",
				 text, cause);
	}

	struct pattern *pattern = new_object(struct pattern);

	pattern->text = string_format("%.200s", text);
	pattern->code = code;
	pattern->match = allocated(PCRE2(match_data_create)(1, NULL));
	pattern->limits = allocated(PCRE2(match_context_create)(NULL));
	PCRE2(set_match_limit)(pattern->limits, MAX_STEPS);
	PCRE2(set_heap_limit)(pattern->limits, MAX_HEAP_KIB);
	*ret = pattern;
	return 0;
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	PCRE2(match_context_free)(pattern->limits);
	PCRE2(match_data_free)(pattern->match);
	PCRE2(code_free)(pattern->code);
	free(pattern->text);
	free(pattern);
}

bool pattern_matches(struct pattern *pattern, const char *text)
{
	if (pattern->hit_limit)
		return false;

	int status = PCRE2(match)(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
				  pattern->match, pattern->limits);

	pattern->hit_limit = status < 0 && status != PCRE2_ERROR_NOMATCH;
	return status >= 0;
}

int pattern_check(const struct pattern *pattern)
{
	if (!pattern || !pattern->hit_limit)
		return 0;
	return error_set(E2BIG,
			 "\"%s\" takes over %d steps to match a name; avoid nested repetition",
			 pattern->text, MAX_STEPS);
}
