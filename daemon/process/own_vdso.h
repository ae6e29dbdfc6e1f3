/* The vDSO that this kernel gives to every 64-bit process. */
#pragma once

/* Returns a descriptor of a copy of unspool's own vDSO, or -1. */
int own_vdso_open(void);
