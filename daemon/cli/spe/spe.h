/* The subcommands of `unspool spe`. Each gets its own name as argv[0], and returns the exit status.
 */
#pragma once

int spe_dump_main(int argc, char **argv);
int spe_convert_main(int argc, char **argv);
int spe_record_main(int argc, char **argv);

/* After the options: 0 if exactly one FILE is left, or a negative errno after a message. */
int spe_operand_check(int argc, char **argv);
