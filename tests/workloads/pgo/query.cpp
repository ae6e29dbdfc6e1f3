// query ROWS ROUNDS SEED: a small query engine. It parses a made-up access log, and then filters,
// groups and sums it by expression trees. Prints a checksum of the answers.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

struct Value {
	enum Kind {
		Null,
		Number,
		Text
	} kind = Null;
	int64_t number = 0;
	std::string_view text;
};
using Row = std::vector<Value>;

struct Expression {
	virtual ~Expression() = default;
	virtual Value evaluate(const Row &row) const = 0;
};
using Node = std::unique_ptr<Expression>;

struct Column : Expression {
	size_t index;
	explicit Column(size_t index) : index(index)
	{
	}
	Value evaluate(const Row &row) const override
	{
		if (index >= row.size())
			throw std::out_of_range("no column " + std::to_string(index));
		return row[index];
	}
};

struct Constant : Expression {
	Value value;
	explicit Constant(Value value) : value(value)
	{
	}
	Value evaluate(const Row &) const override
	{
		return value;
	}
};

static int64_t to_number(const Value &value)
{
	if (value.kind == Value::Number)
		return value.number;
	if (value.kind == Value::Null)
		return 0;

	std::string copy(value.text);
	char *end;
	int64_t number = strtoll(copy.c_str(), &end, 10);

	if (*end)
		throw std::invalid_argument("not a number: " + copy);
	return number;
}

static int compare(const Value &left, const Value &right)
{
	if (left.kind == Value::Text && right.kind == Value::Text)
		return left.text.compare(right.text);

	int64_t a = to_number(left);
	int64_t b = to_number(right);

	return (a > b) - (a < b);
}

struct Binary : Expression {
	char operation;
	Node left, right;
	Binary(char operation, Node left, Node right)
	    : operation(operation), left(std::move(left)), right(std::move(right))
	{
	}
};

struct Arithmetic : Binary {
	using Binary::Binary;
	Value evaluate(const Row &row) const override
	{
		int64_t a = to_number(left->evaluate(row));
		int64_t b = to_number(right->evaluate(row));

		if (operation == '+')
			return { Value::Number, a + b, {} };
		if (operation == '-')
			return { Value::Number, a - b, {} };
		return { Value::Number, a * b, {} };
	}
};

struct Comparison : Binary {
	using Binary::Binary;
	Value evaluate(const Row &row) const override
	{
		Value a = left->evaluate(row);
		Value b = right->evaluate(row);
		int order = compare(a, b);

		return { Value::Number,
			 operation == '<'   ? order < 0
			 : operation == '>' ? order > 0
					    : !order,
			 {} };
	}
};

struct Logic : Binary {
	using Binary::Binary;
	Value evaluate(const Row &row) const override
	{
		Value first = left->evaluate(row);

		if ((to_number(first) != 0) == (operation == '|'))
			return first;
		return right->evaluate(row);
	}
};

static Value field_parse(std::string_view field)
{
	int64_t number = 0;

	if (field == "-")
		return {};
	for (char digit : field) {
		if (digit < '0' || digit > '9')
			return { Value::Text, 0, field };
		number = number * 10 + digit - '0';
	}
	return { Value::Number, number, {} };
}

static std::string_view word_take(std::string_view &text, char separator)
{
	std::string_view word = text.substr(0, text.find(separator));

	text.remove_prefix(std::min(word.size() + 1, text.size()));
	return word;
}

// An expression is in prefix notation, and $N is a column.
static Node expression_parse(std::string_view &text)
{
	std::string_view word = word_take(text, ' ');

	if (word[0] == '$')
		return std::make_unique<Column>(word[1] - '0');
	if (word.find_first_of("+-*<>=&|"))
		return std::make_unique<Constant>(field_parse(word));

	Node left = expression_parse(text), right = expression_parse(text);

	if (word == "&" || word == "|")
		return std::make_unique<Logic>(word[0], std::move(left), std::move(right));
	if (word == "<" || word == ">" || word == "=")
		return std::make_unique<Comparison>(word[0], std::move(left), std::move(right));
	return std::make_unique<Arithmetic>(word[0], std::move(left), std::move(right));
}

static std::string log_make(int rows, uint64_t seed)
{
	auto draw = [&](int below) {
		return (seed = seed * 6364136223846793005 + 1) / 65536 % below;
	};
	std::string log;

	while (rows--) {
		log += draw(10) ? "GET " : "POST ";
		log += std::to_string(draw(40)) + (draw(20) ? " 200 " : " 503 ");
		log += (draw(50) ? std::to_string(draw(90000)) : "-") + " ";
		log += std::to_string(draw(300)) + "\n";
	}
	return log;
}

struct Query {
	std::string_view where, group, sum;
};

static uint64_t query_run(Query query, const std::vector<Row> &rows)
{
	Node where = expression_parse(query.where), group = expression_parse(query.group);
	Node sum = expression_parse(query.sum);
	std::unordered_map<int64_t, int64_t> sums;
	uint64_t checksum = 0;

	for (const Row &row : rows) {
		if (!to_number(where->evaluate(row)))
			continue;

		int64_t key = to_number(group->evaluate(row));

		sums[key] += to_number(sum->evaluate(row));
	}
	for (auto [key, total] : sums)
		checksum += uint64_t(key + 1) * total;
	return checksum;
}

int main(int, char **argv)
{
	static const Query queries[] = {
		{ "& = $2 200 < $4 295", "$1", "+ * $4 1000 $3" },
		{ "| > $2 499 > $4 290", "$2", "1" },
		{ "& > $3 500 & = $0 GET < $1 39", "$1", "- $3 * $4 2" },
	};
	std::string log = log_make(atoi(argv[1]), atoi(argv[3]));
	std::vector<Row> rows;
	uint64_t checksum = 0;

	for (std::string_view rest = log; !rest.empty();) {
		rows.emplace_back();
		for (std::string_view line = word_take(rest, '\n'); !line.empty();)
			rows.back().push_back(field_parse(word_take(line, ' ')));
	}
	for (int round = atoi(argv[2]); round; round--) {
		for (const Query &query : queries)
			checksum = checksum * 31 + query_run(query, rows);
	}
	printf("%llu\n", (unsigned long long)checksum);
}
