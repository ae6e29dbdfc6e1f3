/* Opens the server's listening socket. The collector holds it, so that it outlives each server. */
#pragma once

#include "daemon/service/address.h"

/*
 * Returns a socket that listens on @address, or a negative errno. @replaced is the socket that the
 * new one is to take over from, or -1. It keeps listening, in case the reload fails.
 */
int listener_open(const union address *address, int replaced);
