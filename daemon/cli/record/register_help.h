/* `record --regs help`: lists the registers of this machine, and how each of them is read. */
#pragma once

void register_help_print(void);
