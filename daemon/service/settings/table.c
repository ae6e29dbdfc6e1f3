#include "daemon/service/settings/table.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/os/procfs.h"
#include "daemon/record/sink.h"
#include "daemon/service/settings/trim.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define NAME_CHARACTERS LETTERS "0123456789."
#define MAX_PUSH_LABELS 16

static bool number_parse(const struct setting *setting, const char *text, void *field)
{
	return parse_number(text, setting->min, setting->max, field);
}

static bool size_parse(const struct setting *setting, const char *text, void *field)
{
	return parse_size(text, setting->min, setting->max, field);
}

static bool duration_parse(const struct setting *setting, const char *text, void *field)
{
	uint64_t *duration = field;

	return parse_duration(text, duration) && *duration >= setting->min &&
	       *duration <= setting->max;
}

static bool has_unit(const char *text)
{
	return strpbrk(text, LETTERS);
}

/*
 * A limit beyond which profiles are lost needs a unit, as a bare number could be meant as megabytes
 * or days.
 */
static bool size_limit_parse(const struct setting *setting, const char *text, void *field)
{
	return has_unit(text) && size_parse(setting, text, field);
}

static bool time_limit_parse(const struct setting *setting, const char *text, void *field)
{
	return has_unit(text) && duration_parse(setting, text, field);
}

static bool retention_parse(const struct setting *setting, const char *text, void *field)
{
	uint64_t *age = field;

	return parse_retention(text, age, &(const char *){ NULL }) && *age >= setting->min;
}

/* Returns the words that complete "give ..." for a @text that @setting refuses. */
static const char *setting_wanted(const struct setting *setting, const char *text)
{
	const char *wanted;

	if (setting->parse == retention_parse)
		return parse_retention(text, &(uint64_t){ 0 }, &wanted) ? setting->accepted
									: wanted;
	if (setting->parse == duration_parse || setting->parse == time_limit_parse)
		return duration_wanted(text, setting->accepted);
	return setting->accepted;
}

static bool switch_parse(const struct setting *setting, const char *text, void *field)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	(void)setting;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*(bool *)field = i % 2;
			return true;
		}
	}
	return false;
}

/* Control characters are refused, since one could end an HTTP header or a line of the log. */
static bool text_parse(const struct setting *setting, const char *text, void *field)
{
	for (const char *at = text; *at; at++) {
		if (iscntrl((unsigned char)*at))
			return false;
	}
	if (strlen(text) < setting->min || strlen(text) >= CONFIG_TEXT_SIZE)
		return false;
	memset(field, 0, CONFIG_TEXT_SIZE);
	memcpy(field, text, strlen(text) + 1);
	return true;
}

static void target_set(struct sampling_config *sampling, enum scope scope)
{
	sampling->scope = scope;
	sampling->pid_count = 0;
	memset(sampling->pids, 0, sizeof(sampling->pids));
	memset(sampling->cgroup, 0, sizeof(sampling->cgroup));
}

static bool all_parse(const struct setting *setting, const char *text, void *field)
{
	bool yes;

	target_set(field, SCOPE_ALL);
	return switch_parse(setting, text, &yes) && yes;
}

static bool pids_parse(const struct setting *setting, const char *text, void *field)
{
	struct sampling_config *sampling = field;
	scoped_free struct pid_list pids = { 0 };

	(void)setting;
	if (!pid_list_parse(text, &pids) || pids.count > MAX_CONFIG_PIDS)
		return false;
	target_set(sampling, SCOPE_PROCESSES);
	array_for_each(pid, &pids)
		sampling->pids[sampling->pid_count++] = *pid;
	return true;
}

static bool cgroup_parse(const struct setting *setting, const char *text, void *field)
{
	struct sampling_config *sampling = field;

	target_set(sampling, SCOPE_CGROUP);
	return text_parse(setting, text, sampling->cgroup);
}

static bool listen_parse(const struct setting *setting, const char *text, void *field)
{
	(void)setting;
	return address_parse(text, field);
}

static bool url_parse(const struct setting *setting, const char *text, void *field)
{
	size_t scheme = !strncasecmp(text, "http://", 7)    ? 7
			: !strncasecmp(text, "https://", 8) ? 8
							    : 0;

	if (*text && (!scheme || strchr("/:", text[scheme]) || strpbrk(text, "@?# ")))
		return false;
	return text_parse(setting, text, field);
}

static bool service_parse(const struct setting *setting, const char *text, void *field)
{
	return !text[strspn(text, NAME_CHARACTERS "-/")] && text_parse(setting, text, field);
}

/*
 * Pyroscope lets a label of the request hide the samples' own label of that name. It adds
 * pyroscope_spy itself, and refuses a profile that has a label twice.
 */
static bool label_is_reserved(const char *key)
{
	return !strncmp(key, "__", 2) || !strcmp(key, "comm") || !strcmp(key, "unit") ||
	       !strcmp(key, "container_id") || !strcmp(key, "pyroscope_spy");
}

static bool labels_parse(const struct setting *setting, const char *text, void *field)
{
	scoped_free char *copy = allocated(strdup(text));
	scoped_free char *tidy = string_format(",");
	char *rest = copy, *value;

	for (int count = 1; (value = strtok_r(rest, ",", &rest)); count++) {
		char *key = trimmed(strsep(&value, "="));
		scoped_free char *start = string_format(",%s=", key);

		value = value ? trimmed(value) : NULL;
		if (!value || !*value || strpbrk(value, "{}") || !strspn(key, LETTERS) ||
		    key[strspn(key, NAME_CHARACTERS)] || label_is_reserved(key) ||
		    strstr(tidy, start) || count > MAX_PUSH_LABELS)
			return false;

		scoped_free char *before = tidy;

		tidy = string_format("%s%s%s", count > 1 ? before : "", start, value);
	}
	return text_parse(setting, tidy + 1, field);
}

int setting_apply(const struct setting *setting, const char *value, const char *place, int *targets,
		  struct config *config)
{
	bool is_target = setting->parse == all_parse || setting->parse == pids_parse ||
			 setting->parse == cgroup_parse;

	if (is_target && ++*targets > 1)
		return error_set(EINVAL, "%s%s is a second target; give one of all, pid and cgroup",
				 place, setting->name);
	if (setting->parse(setting, value, (char *)config + setting->offset))
		return 0;
	/* A refused URL is not quoted, since it may hold a password. */
	if (setting->parse == url_parse)
		return error_set(EINVAL, "%s%s cannot be that; give %s", place, setting->name,
				 setting->accepted);
	return error_set(EINVAL, "%s%s cannot be \"%s\"; give %s", place, setting->name, value,
			 setting_wanted(setting, value));
}

#define AT(field) offsetof(struct config, field)
#define FILE_AT(field) "the path of a file", text_parse, AT(server.field), 0, 0
#define SWITCH_AT(field) "yes or no", switch_parse, AT(field), 0, 0

/* clang-format off */
const struct setting settings[] = {
	{ "Target", "all", 'a', NULL, "yes", "the whole machine",
	  "yes, or set pid or cgroup instead", all_parse, AT(sampling), 0, 0 },
	{ NULL, "pid", 'p', "PID[,PID]", NULL, "processes, with their children, until all have ended",
	  "up to 256 process ids, such as 1234,1240", pids_parse, AT(sampling), 0, 0 },
	{ NULL, "cgroup", 0, "PATH", NULL, "a version 2 cgroup, and those below it",
	  "the path of a cgroup, such as /system.slice", cgroup_parse, AT(sampling), 1, 0 },

	{ "Sampling", "frequency", 'F', "HZ", "19", "samples for each second of CPU time",
	  "a whole number of samples a second, from 1 to 100000", number_parse,
	  AT(sampling.frequency), 1, 100000 },
	{ NULL, "kernel", 0, NULL, "yes", "kernel frames", SWITCH_AT(sampling.kernel_frames) },
	{ NULL, "runtimes", 0, NULL, "yes", "Python's frames", SWITCH_AT(sampling.runtimes) },
	{ NULL, "lines", 0, NULL, "no", "files, lines and inlined functions", SWITCH_AT(lines) },
	{ NULL, "max-stack", 0, "SIZE", "1M", "the most stack to copy for one sample",
	  "a size from 256 to 16M, such as 64K", size_parse, AT(sampling.max_stack), 256,
	  MAX_STACK_LIMIT },
	{ NULL, "ring-size", 0, "SIZE", "0", "the kernel's buffer; 0 sizes it from the rate",
	  "a size up to 1G, such as 32M", size_parse, AT(sampling.ring_size), 0, MAX_RING_SIZE },
	{ NULL, "threads", 0, "N", "0", "how many unwind; 0 chooses from the rate and the CPUs",
	  "a whole number up to 32", number_parse, AT(sampling.threads), 0, MAX_THREADS },

	{ "Store", "dir", 0, "DIR", "/var/lib/unspool", "the folder for profiles",
	  "the path of a folder", text_parse, AT(store.dir), 1, 0 },
	{ NULL, "interval", 0, "SECONDS", "60", "the time that one profile covers",
	  "a time from 100ms to 1d, such as 60 or 5m", duration_parse, AT(interval), SECOND / 10,
	  86400 * SECOND },
	{ NULL, "max-age", 0, "TIME", "7d", "delete profiles that are older",
	  "a time of 1h or more, such as 12h or 30d", retention_parse, AT(store.limits.max_age),
	  3600 * SECOND, UINT64_MAX },
	{ NULL, "max-size", 0, "SIZE", "1G", "delete the oldest profiles beyond this total",
	  "a size of 1M or more with its unit, such as 500M or 2G", size_limit_parse,
	  AT(store.limits.max_size), 1 << 20, UINT64_MAX },

	{ "HTTP", "listen", 0, "ADDR:PORT", "127.0.0.1:7419", "where to serve, or off",
	  "an IP address and a port, such as 127.0.0.1:7419 or [::1]:7419, or off", listen_parse,
	  AT(server.http.listen), 0, 0 },
	{ NULL, "token-file", 0, "FILE", NULL, "require the bearer token that is in this file",
	  FILE_AT(http.token_file) },
	{ NULL, "tls-certificate", 0, "FILE", NULL, "serve HTTPS, with this PEM chain",
	  FILE_AT(http.certificate_file) },
	{ NULL, "tls-key", 0, "FILE", NULL, "the certificate's PEM key", FILE_AT(http.key_file) },
	{ NULL, "allow-anonymous", 0, NULL, "no", "serve profiles to anyone who can connect",
	  SWITCH_AT(server.http.allow_anonymous) },
	{ NULL, "hosts", 0, "NAME[,NAME]", NULL, "other names that loopback's clients may use",
	  "host names between commas", text_parse, AT(server.http.hosts), 0, 0 },

	{ "Push", "push", 0, "URL", NULL, "send each profile to this Pyroscope server",
	  "an http:// or https:// URL without a query, a user or a password (see push-user)",
	  url_parse, AT(server.push.url), 0, 0 },
	{ NULL, "push-service", 0, "NAME", "unspool", "the service's name there",
	  "letters, digits and _ . - /", service_parse, AT(server.push.service), 1, 0 },
	{ NULL, "push-labels", 0, "LIST", NULL, "static labels, such as env=prod,region=eu",
	  "up to 16 of KEY=VALUE between commas, with distinct keys of letters, digits, _ and ., and no braces; the keys comm, unit, container_id and pyroscope_spy are taken",
	  labels_parse, AT(server.push.labels), 0, 0 },
	{ NULL, "push-tenant", 0, "ID", NULL, "the tenant, sent as X-Scope-OrgID", "a tenant's id",
	  text_parse, AT(server.push.tenant), 0, 0 },
	{ NULL, "push-user", 0, "NAME", NULL, "the user for Basic authentication", "a user's name",
	  text_parse, AT(server.push.user), 0, 0 },
	{ NULL, "push-password-file", 0, "FILE", NULL, "holds that user's password",
	  FILE_AT(push.password_file) },
	{ NULL, "push-token-file", 0, "FILE", NULL, "holds a bearer token", FILE_AT(push.token_file) },
	{ NULL, "push-ca-file", 0, "FILE", NULL, "PEM certificates to trust for that server",
	  FILE_AT(push.ca_file) },
	{ NULL, "push-max-series", 0, "N", "100", "the most label sets to use within an hour",
	  "a whole number from 1 to 5000", number_parse, AT(server.push.max_series), 1, 5000 },
	{ NULL, "push-max-age", 0, "TIME", "1h", "give up on a profile that is older",
	  "a time of 1s or more with its unit, such as 30min or 1h", time_limit_parse,
	  AT(server.push.max_age), SECOND, UINT64_MAX },
	{ 0 },
};
/* clang-format on */
