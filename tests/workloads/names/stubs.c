/* Only linked, never run: calls through each kind of PLT stub. */
#include <stdio.h>
#include <stdlib.h>

static int plain(void)
{
	return 1;
}

__attribute__((used)) static int (*pick_implementation(void))(void)
{
	return plain;
}

int chosen(void) __attribute__((ifunc("pick_implementation")));

int main(int argc, char **argv)
{
	/* A function whose address is taken too gets a stub in .plt.got. */
	void (*volatile release)(void *) = free;

	release(getenv(argv[0]));
	free(argv[argc]);
	return puts(argv[0]) + chosen();
}
