// Only compiled: C++20 for which clang 18 and later mangle parameter declarations and constraints.
#include <algorithm>
#include <concepts>
#include <ranges>
#include <type_traits>
#include <vector>

struct Point {
	int x, y;
};

template <auto... Values> int values()
{
	return sizeof...(Values);
}

template <std::integral T, std::convertible_to<T> U> int constrained(T, U)
{
	return [](std::integral auto number) { return number; }(1);
}

template <class T, std::enable_if_t<(sizeof(T) > 2), int> = 0> int guarded(std::vector<T> &)
{
	return 1;
}

template <template <class...> class Container, class T> int container(const Container<T> &)
{
	return 1;
}

template <class T>
requires requires(T t)
{
	{
		t + 1
		} -> std::same_as<T>;
	typename std::vector<T>;
}
int required(T, const std::vector<T> &)
{
	return 1;
}

int use(std::vector<long> &numbers)
{
	int sum = 0;

	std::ranges::sort(numbers);
	for (long number : numbers | std::views::reverse | std::views::take(3))
		sum += number;
	return sum + values<1, 'a', true>() + values<Point{ 1, 2 }>() + values<&Point::y>() +
	       constrained(1, 2.0) + guarded(numbers) + container(numbers) + required(1L, numbers);
}
