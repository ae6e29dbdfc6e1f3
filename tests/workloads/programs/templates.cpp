// Work for a C++ compiler: the standard containers, instantiated for -DTYPES=N types.
#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

template <int N> struct Entry {
	std::string name;
	int scores[N];
};

template <int N> std::size_t rank(const std::vector<std::string> &names)
{
	std::map<std::string, Entry<N>> by_name;
	std::unordered_map<int, std::vector<Entry<N>>> by_score;
	std::vector<Entry<N>> ranking;

	for (const auto &name : names)
		by_name[name].scores[name.size() % N]++;
	for (const auto &[name, entry] : by_name) {
		by_score[entry.scores[0]].push_back(entry);
		ranking.push_back(entry);
	}
	std::stable_sort(ranking.begin(), ranking.end(),
			 [](const auto &a, const auto &b) { return a.scores[0] < b.scores[0]; });
	if constexpr (N > 1)
		return by_score.size() + ranking.size() + rank<N - 1>(names);
	return by_score.size() + ranking.size();
}

template std::size_t rank<TYPES>(const std::vector<std::string> &names);
