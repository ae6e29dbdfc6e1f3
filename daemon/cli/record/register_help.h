/* `record --regs help`: what this machine offers, and by which means. */
#pragma once

void register_help_print(void);
