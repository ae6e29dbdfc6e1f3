/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

int daemon_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int spe_main(int argc, char **argv);
