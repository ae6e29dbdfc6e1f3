// shapes SECONDS: C++ with templates, lambdas, inlining and cold paths; it works in Mill::grind.
#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" {
#include "../workload.h"
}

namespace farm
{
template <typename Grain> struct Mill {
	FRAME void grind(double seconds)
	{
		turn(seconds);
		no_tail_call();
	}

	__attribute__((always_inline)) void turn(double seconds)
	{
		spin(seconds);
		no_tail_call();
	}
};

template <typename Key> FRAME std::size_t census(const std::vector<Key> &keys)
{
	std::map<Key, int> counts;
	std::vector<Key> sorted = keys;

	if (keys.size() > 1000)
		throw std::length_error("too many: " + std::to_string(keys.size()));
	for (const auto &key : keys)
		counts[key]++;
	std::stable_sort(sorted.begin(), sorted.end(),
			 [&](const Key &a, const Key &b) { return counts[a] < counts[b]; });
	return counts.size() + sorted.size();
}
} // namespace farm

int main(int argc, char **argv)
{
	auto count = [&](int first) FRAME { return farm::census<int>({ first, argc }); };

	farm::Mill<int>().grind(argument(argv, 1));
	return count(1) + farm::census<std::string>({ argv, argv + argc }) == 0;
}
