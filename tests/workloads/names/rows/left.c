/* left.c and right.c have a static function of one name, at the same line. */
#include "rows.h"

FRAME static void helper(void)
{
	work();
}

void left(void)
{
	helper();
	no_tail_call();
}
