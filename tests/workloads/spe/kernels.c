/* Loops that compilers turn into each kind of SVE operation. Compiled for arm64, and never run. */
#define KERNEL __attribute__((noinline))

struct node {
	struct node *next;
	long value;
};

KERNEL void kernel_axpy(float *restrict y, const float *restrict x, float a, int count)
{
	for (int i = 0; i < count; i++)
		y[i] += a * x[i];
}

KERNEL void kernel_gather(float *restrict to, const float *restrict from, const int *index,
			  int count)
{
	for (int i = 0; i < count; i++)
		to[i] = from[index[i]];
}

KERNEL void kernel_scatter(float *restrict to, const float *restrict from, const int *index,
			   int count)
{
	for (int i = 0; i < count; i++)
		to[index[i]] = from[i] * 3;
}

KERNEL long kernel_chase(const struct node *node)
{
	long sum = 0;

	for (; node; node = node->next)
		sum += node->value;
	return sum;
}

int main(void)
{
	return 0;
}
