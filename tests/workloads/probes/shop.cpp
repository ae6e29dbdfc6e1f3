// Calls each overload of shop::Cart::add once, and two functions with similar names.
namespace shop
{
struct Cart {
	void add(int)
	{
	}
	void add(double) const
	{
	}
	template <typename T> void add(T *)
	{
	}
	void addAll()
	{
	}
};
} // namespace shop

void add(int)
{
}

int main()
{
	shop::Cart cart;

	cart.add(1);
	cart.add(1.0);
	cart.add(&cart);
	cart.addAll();
	add(1);
}
