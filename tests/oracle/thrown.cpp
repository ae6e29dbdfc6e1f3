// An exception that runs a destructor on its way up, and is thrown again, for single-stepping.
static volatile int sink;

struct guard {
	~guard()
	{
		sink = sink + 1;
	}
};

__attribute__((noinline)) static void descend(int depth)
{
	guard on_the_way_up;

	if (!depth)
		throw depth;
	descend(depth - 1);
}

__attribute__((noinline)) static void relay()
{
	try {
		descend(sink);
	} catch (...) {
		throw;
	}
}

int main()
{
	try {
		relay();
	} catch (int depth) {
		return depth;
	}
	return 1;
}
