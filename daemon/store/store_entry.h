/* Opens and saves the store's files by name, as the broker does on the server's behalf. */
#pragma once

/* As broker_open() and broker_save(), with our own rights. Other names fail with EPERM. */
int store_entry_open(int folder, const char *name);
int store_entry_save(int folder, const char *name, const char *text);
