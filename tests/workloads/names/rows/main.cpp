// rows SECONDS: functions that share a name, and functions that have several. Each works as long.
#include "rows.h"

FRAME void convert(int)
{
	work();
}

FRAME void convert(double)
{
	work();
}

namespace
{
struct Mill {
	// Inlined where it is called, and out of line where its address is taken.
	__attribute__((always_inline)) void turn()
	{
		work();
	}
};

struct Wheel {
	__attribute__((always_inline)) void turn()
	{
		work();
	}
};
} // namespace

double seconds;

FRAME static void lambdas()
{
	auto first = []() __attribute__((always_inline))
	{
		work();
	};
	auto second = []() __attribute__((always_inline))
	{
		work();
	};

	first();
	second();
}

int main(int, char **argv)
{
	void (Mill::*volatile turn)() = &Mill::turn;
	Mill mill;

	seconds = argument(argv, 1);
	convert(1);
	convert(1.0);
	left();
	right();
	mill.turn();
	(mill.*turn)();
	Wheel().turn();
	lambdas();
	return 0;
}
