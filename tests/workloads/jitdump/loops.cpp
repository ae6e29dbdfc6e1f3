// LLVM's lli compiles this as it runs it. Nearly all of the time is on the lines of the two loops.
// clang-format off
namespace work {
int loops(int rounds)
{
	volatile int sink = 0;

	for (int i = 0; i < rounds; i++) sink = i;
	sink = 0;
	for (int i = 0; i < rounds; i++) sink = i;
	return sink == 0;
}
}

int main()
{
	return work::loops(50000000);
}
