#include "daemon/service/server/push_client.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/dlopen.h"
#include "daemon/base/error.h"
#include "daemon/base/text.h"
#include "daemon/formats/pprof_write.h"

/* This is the build of libcurl that libmicrohttpd and libdebuginfod need anyway. */
#define CURL_CALL(function) LAZY("libcurl-gnutls.so.4", curl_##function)
#define OPTION(client, name, value) CURL_CALL(easy_setopt)((client)->curl, CURLOPT_##name, value)

#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 30L
#define MAX_RETRY_AFTER_SECONDS 600
/* From NotInIngestionWindowErrorMsg, in Pyroscope's pkg/validation/validate.go. */
#define OUT_OF_WINDOW "outside of ingestion window"

struct push_client {
	const struct push_config *config;
	CURL *curl;
	char error[CURL_ERROR_SIZE];
	char body[4096]; /* a refusal gives its cause after the labels, which can be long */
	uint64_t server_date;
};

static size_t body_keep(const char *bytes, size_t size, size_t count, void *context)
{
	struct push_client *client = context;

	strncat(client->body, bytes,
		MIN(size * count, sizeof(client->body) - 1 - strlen(client->body)));
	return size * count;
}

static size_t date_keep(const char *bytes, size_t size, size_t count, void *context)
{
	struct push_client *client = context;
	scoped_free char *line = allocated(strndup(bytes, size * count));

	if (!strncasecmp(line, "Date:", strlen("Date:"))) {
		time_t date = CURL_CALL(getdate)(line + strlen("Date:"), NULL);

		client->server_date = MAX(date, 0) * SECOND;
	}
	return size * count;
}

/*
 * Returns the URL without the times. It is made for each request, as DHCP may change the host name.
 */
static char *url_make(CURL *curl, const struct push_config *config)
{
	scoped_free char *listed = string_format(",%s", config->labels);
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);

	bool adds_host = *host && !strpbrk(host, ",{}") && !strstr(listed, ",hostname=");
	scoped_free char *name = string_format(
		"%s{%s%s%s%s}", config->service, adds_host ? "hostname=" : "",
		adds_host ? host : "", adds_host && *config->labels ? "," : "", config->labels);
	scoped_free char *valid = text_valid_utf8(name);
	scoped_free char *escaped = allocated(CURL_CALL(easy_escape)(curl, valid, 0));
	int length = (int)strlen(config->url);

	while (config->url[length - 1] == '/')
		length--;

	/* The setting may name the route too. A host that is called "ingest" is not that route. */
	scoped_free char *base = allocated(strndup(config->url, length));

	if (text_ends_with(base, "/ingest") && !text_ends_with(base, "//ingest"))
		length -= strlen("/ingest");
	return string_format("%.*s/ingest?name=%s&format=pprof&spyName=unspool", length,
			     config->url, escaped);
}

static void headers_set(struct push_client *client)
{
	const struct push_config *config = client->config;
	scoped_free char *tenant = string_format("X-Scope-OrgID: %s", config->tenant);
	scoped_free char *bearer = string_format("Authorization: Bearer %s", config->token);
	const char *const lines[] = { "Content-Type: application/octet-stream",
				      "Expect:", *config->tenant ? tenant : NULL,
				      *config->token ? bearer : NULL };
	struct curl_slist *list = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		if (lines[i])
			list = allocated(CURL_CALL(slist_append)(list, lines[i]));
	}
	OPTION(client, HTTPHEADER, list);
	if (*config->user) {
		OPTION(client, USERNAME, config->user);
		OPTION(client, PASSWORD, config->password);
	}
}

static bool url_is_valid(const char *url)
{
	CURLU *parsed = allocated(CURL_CALL(url)());
	bool valid = CURL_CALL(url_set)(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

	CURL_CALL(url_cleanup)(parsed);
	return valid;
}

/*
 * The server may have no right to open push-ca-file, so it is given the content. With GnuTLS,
 * libcurl takes certificates only from a path. The memfd stays open as long as the process lives.
 */
static int authorities_set(struct push_client *client)
{
	int fd = memfd_create("unspool-authorities", MFD_CLOEXEC);
	scoped_free char *path = string_format("/proc/self/fd/%d", fd);

	if (fd < 0 || dprintf(fd, "%s\n", client->config->ca) < 0)
		return error_set(
			errno,
			"cannot copy the push-ca-file: %m; raise the limits on memory and files");
	OPTION(client, CAINFO, path);
	OPTION(client, CAPATH, NULL);
	return 0;
}

/* By default libcurl verifies the peer and its name, and follows no redirect. */
int push_client_open(const struct push_config *config, struct push_client **result)
{
	if (!url_is_valid(config->url))
		return error_set(
			EINVAL,
			"the push URL is malformed; give one such as http://pyroscope.example:4040");

	struct push_client *client = *result = new_object(struct push_client);

	client->config = config;
	client->curl = allocated(CURL_CALL(easy_init)());
	headers_set(client);
	OPTION(client, NOSIGNAL, 1L);
	OPTION(client, USERAGENT, "unspool/" VERSION);
	OPTION(client, CONNECTTIMEOUT, CONNECT_SECONDS);
	OPTION(client, TIMEOUT, REQUEST_SECONDS);
	OPTION(client, ERRORBUFFER, client->error);
	OPTION(client, WRITEFUNCTION, body_keep);
	OPTION(client, WRITEDATA, client);
	OPTION(client, HEADERFUNCTION, date_keep);
	OPTION(client, HEADERDATA, client);
	return *config->ca ? authorities_set(client) : 0;
}

/*
 * Only these codes can mean that the profile is at fault. After any other, as for wrong credentials
 * or a wrong path, the same request may succeed later.
 */
static bool may_blame_profile(long code)
{
	return code == 400 || code == 413 || code == 415 || code == 422;
}

/*
 * /ingest answers 422 to every failure behind its handler, also while its storage is down
 * (pkg/ingester/pyroscope/ingest_handler.go). Only the message tells the cases apart: a fault of
 * the profile has the Connect or gRPC code for an invalid argument there.
 */
static enum push_outcome outcome_of(long code, const char *body)
{
	if (code >= 200 && code < 300)
		return PUSH_ACCEPTED;
	if (code == 422 && !strstr(body, "invalid_argument") && !strstr(body, "InvalidArgument") &&
	    !strstr(body, OUT_OF_WINDOW))
		return PUSH_DEFERRED;
	return may_blame_profile(code) ? PUSH_REFUSED : PUSH_DEFERRED;
}

/*
 * A server may quote the request's headers. If those hold a secret, the body is logged only if it
 * is about the profile and shows no sign of the secret.
 */
static bool body_is_safe(const struct push_client *client, long code)
{
	const struct push_config *config = client->config;
	char start[9];

	snprintf(start, sizeof(start), "%.8s", *config->token ? config->token : config->password);
	return !*start ||
	       (may_blame_profile(code) && !strstr(client->body, start) &&
		!strcasestr(client->body, "Basic ") && !strcasestr(client->body, "Bearer "));
}

static struct push_answer request_perform(struct push_client *client)
{
	struct push_answer answer = { .outcome = PUSH_DEFERRED };
	curl_off_t seconds = 0;
	long code = 0;

	client->error[0] = client->body[0] = '\0';
	client->server_date = 0;

	CURLcode result = CURL_CALL(easy_perform)(client->curl);

	if (result != CURLE_OK) {
		snprintf(answer.text, sizeof(answer.text), "%s",
			 *client->error ? client->error : CURL_CALL(easy_strerror)(result));
		return answer;
	}
	CURL_CALL(easy_getinfo)(client->curl, CURLINFO_RESPONSE_CODE, &code);
	CURL_CALL(easy_getinfo)(client->curl, CURLINFO_RETRY_AFTER, &seconds);
	answer.outcome = outcome_of(code, client->body);
	answer.server_date = client->server_date;
	answer.is_out_of_window = may_blame_profile(code) && strstr(client->body, OUT_OF_WINDOW);
	answer.retry_after = MIN(MAX(seconds, 0), MAX_RETRY_AFTER_SECONDS) * SECOND;
	client->body[strcspn(client->body, "\r\n")] = '\0';
	snprintf(answer.text, sizeof(answer.text), "HTTP %ld%s%.280s", code,
		 *client->body && body_is_safe(client, code) ? " " : "",
		 body_is_safe(client, code) ? client->body : "");
	return answer;
}

struct push_answer push_client_send(struct push_client *client, const struct profile *profile)
{
	scoped_fd file = pprof_write_memfd(profile);
	off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_CUR);
	scoped_free char *body = new_array(char, size);
	uint64_t from = profile->time, until = from + profile->duration;
	scoped_free char *start = url_make(client->curl, client->config);
	scoped_free char *url = string_format("%s&from=%" PRIu64 "&until=%" PRIu64, start,
					      from / SECOND, (until + SECOND - 1) / SECOND);

	if (size <= 0 || pread(file, body, size, 0) != size)
		return (struct push_answer){ PUSH_DEFERRED,
					     .text = "out of memory or descriptors" };
	OPTION(client, URL, url);
	OPTION(client, POSTFIELDSIZE_LARGE, (curl_off_t)size);
	OPTION(client, POSTFIELDS, body);
	return request_perform(client);
}
