// exceptions SECONDS PLACE: works in a destructor while an exception is in flight (0), in the
// handler (1), or by throwing all the time (2).
extern "C" {
#include "workload.h"
}

static double seconds;
static int place;

struct Guard {
	inline __attribute__((always_inline)) ~Guard()
	{
		if (place == 0)
			spin(seconds);
	}
};

// C linkage keeps the names the same with and without demangling.
extern "C" {

FRAME void thrower()
{
	throw 1;
}

FRAME void guarded()
{
	Guard guard;

	thrower();
	no_tail_call();
}

FRAME void catcher()
{
	try {
		guarded();
	} catch (int) {
		if (place == 1)
			spin(seconds);
	}
}
}

int main(int argc, char **argv)
{
	struct work work;

	seconds = argument(argv, 1);
	place = static_cast<int>(argument(argv, 2));
	catcher();
	if (place != 2)
		return 0;
	work_begin(&work);
	do {
		for (int i = 0; i < 2000; i++)
			catcher();
	} while (!work_lasted(&work, seconds));
	work_end(&work);
}
