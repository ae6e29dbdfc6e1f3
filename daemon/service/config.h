/*
 * The service's settings. Each has one name, which is its key in the file and its long option.
 *
 * A config is plain bytes, zero wherever unused: memcmp() tells what a reload has changed, and the
 * server gets its part as it is. It holds the secrets themselves, read from their files.
 */
#pragma once

#include <limits.h>
#include <netinet/in.h>

#include "daemon/sources/options.h"

#define DEFAULT_CONFIG_PATH "/etc/unspool/unspool.conf"
#define MAX_CONFIG_PIDS 256
#define CONFIG_TEXT_SIZE 1024
#define SECRET_SIZE 8192
#define PEM_SIZE (32 << 10)
/* A bundle of all public authorities takes 200 to 250 KB. */
#define CA_BUNDLE_SIZE (512 << 10)

struct sampling_config {
	uint64_t frequency, max_stack, ring_size, threads;
	bool kernel_frames;
	enum scope scope;
	size_t pid_count;
	pid_t pids[MAX_CONFIG_PIDS];
	char cgroup[CONFIG_TEXT_SIZE];
};

struct store_config {
	char dir[CONFIG_TEXT_SIZE];
	uint64_t max_age, max_size;
};

/* AF_UNSPEC for none. */
union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct http_config {
	union address listen;
	bool allow_anonymous;
	char hosts[CONFIG_TEXT_SIZE];
	char token_file[CONFIG_TEXT_SIZE], token[SECRET_SIZE];
	char certificate_file[CONFIG_TEXT_SIZE], certificate[PEM_SIZE];
	char key_file[CONFIG_TEXT_SIZE], key[PEM_SIZE];
};

struct push_config {
	char url[CONFIG_TEXT_SIZE], service[CONFIG_TEXT_SIZE], tenant[CONFIG_TEXT_SIZE];
	char labels[CONFIG_TEXT_SIZE]; /* key=value,key=value, without spaces around either */
	char user[CONFIG_TEXT_SIZE];
	char ca_file[CONFIG_TEXT_SIZE], ca[CA_BUNDLE_SIZE];
	char password_file[CONFIG_TEXT_SIZE], password[SECRET_SIZE];
	char token_file[CONFIG_TEXT_SIZE], token[SECRET_SIZE];
	uint64_t max_series, max_age;
};

struct server_config {
	struct http_config http;
	struct push_config push;
};

struct config {
	struct sampling_config sampling;
	uint64_t interval;
	bool lines;
	struct store_config store;
	struct server_config server;
};

struct setting {
	const char *heading; /* of the group that it starts in the help */
	const char *name;
	char letter;
	const char *value_name; /* NULL for yes or no */
	const char *initial;
	const char *help;
	const char *accepted;
	bool (*parse)(const struct setting *setting, const char *text, void *field);
	size_t offset;
	uint64_t min, max;
};

/* Ends with one that has no name. */
extern const struct setting settings[];

/* For a @text that @setting refuses, the words that complete "give ...". */
const char *setting_wanted(const struct setting *setting, const char *text);

/* Where a config comes from. It outlives reloads, so flags keep overriding the file. */
struct config_source {
	const char *path; /* NULL for the default, which need not exist */
	ARRAY(struct flag {
		const struct setting *setting;
		const char *value;
	})
	flags;
};

/* The result is to be freed. Logs what is wrong, where, and what would be accepted. */
int config_load(const struct config_source *source, struct config **result);

/* For the file's reader. @targets counts those that one source has set. @place starts a message. */
int config_set(struct config *config, const struct setting *setting, const char *value,
	       const char *place, int *targets);
int config_file_read(struct config *config, const char *path, bool may_be_missing);
