#include "daemon/service/server/access.h"

#include <string.h>

#include "daemon/service/server/broker_client.h"
#include "daemon/service/server/peer.h"

#define ADMITTED ((struct reply){ 0 })

/*
 * Tells whether the Host header names this machine, or one of the comma-separated @others. The port
 * is not compared: a tunnel has a port of its own, and a rebound name would get ours anyway.
 */
static bool host_is_allowed(const char *host, const char *others)
{
	const char *colon = strrchr(host, ':');
	scoped_free char *name = allocated(strndup(
		host, colon && !strchr(colon, ']') ? (size_t)(colon - host) : strlen(host)));
	scoped_free char *list = allocated(strdup(others));
	char *rest = list, *other;
	union address address;

	while ((other = strtok_r(rest, ", \t", &rest))) {
		if (!strcasecmp(name, other))
			return true;
	}
	return address_make(name, 0, &address) && address_is_loopback(&address);
}

/*
 * Stops DNS rebinding: a web page can point its own name at 127.0.0.1, and then read our answers.
 */
static struct reply host_check(const struct request *request)
{
	const struct http_config *config = &request->server->config->http;
	const char *host = request_header(request, "Host");

	if (host && address_is_loopback(&config->listen) && !host_is_allowed(host, config->hosts))
		return reply_line(
			403,
			"this server is not %.100s; ask for localhost, or add the name to the setting hosts",
			host);
	return ADMITTED;
}

/*
 * Any web page can have its reader's browser send us a request, with that reader's rights. The page
 * cannot read the answer, but it could start scrapes, and tell from the time that a filter takes
 * whether something has run. Browsers mark such requests (W3C, Fetch Metadata Request Headers).
 * Following a link stays possible.
 */
static struct reply origin_check(const struct request *request)
{
	const char *relation = request_header(request, "Sec-Fetch-Site") ?: "none";
	const char *destination = request_header(request, "Sec-Fetch-Dest") ?: "";

	if (!strcmp(relation, "none") || !strcmp(relation, "same-origin") ||
	    !strcmp(destination, "document"))
		return ADMITTED;
	return reply_line(403,
			  "another site's page may not load profiles; open this address itself");
}

/* The time that this takes depends only on the guess, so it reveals nothing about the token. */
static bool token_matches(const char token[SECRET_SIZE], const char *guess)
{
	size_t length = strlen(guess);
	volatile char difference = 0;

	for (size_t i = 0; i <= length && length < SECRET_SIZE; i++)
		difference |= token[i] ^ guess[i];
	return length < SECRET_SIZE && !difference;
}

/* A browser cannot send a bearer token, so the token is also accepted as any user's password. */
static struct reply token_check(const struct request *request)
{
	const char *given = request_header(request, "Authorization");
	scoped_free char *password = request_password(request);
	bool is_bearer = given && !strncasecmp(given, "Bearer ", 7);
	const char *guess = is_bearer ? given + 7 + strspn(given + 7, " ") : password;

	if (guess && token_matches(request->server->config->http.token, guess))
		return ADMITTED;
	return reply_line(
		401,
		"the token is missing or wrong; send it as `Authorization: Bearer TOKEN`, or as the password");
}

static struct reply user_check(const struct request *request)
{
	scoped_free char *refusal = NULL;
	struct peer peer;

	if (!peer_find(request->socket, &peer))
		return reply_line(
			403,
			"no user of this machine holds the other end of the connection; connect from the machine itself, as through `ssh -L`, or set token-file");
	if (!peer.user)
		return ADMITTED;
	if (broker_check(peer, &refusal) < 0)
		return reply_line(503,
				  "cannot look up the groups of user %u; try again, or ask as root",
				  peer.user);
	return refusal ? reply_line(403, "%s", refusal) : ADMITTED;
}

static struct reply identity_check(const struct request *request, enum audience audience)
{
	const struct http_config *config = &request->server->config->http;

	if (audience != AUDIENCE_ANYONE && *config->token)
		return token_check(request);
	if (audience == AUDIENCE_READERS && !config->allow_anonymous)
		return user_check(request);
	return ADMITTED;
}

bool access_is_refused(const struct request *request, enum audience audience, struct reply *refusal)
{
	*refusal = host_check(request);
	if (!refusal->code && audience == AUDIENCE_READERS)
		*refusal = origin_check(request);
	if (!refusal->code)
		*refusal = identity_check(request, audience);
	return refusal->code;
}
