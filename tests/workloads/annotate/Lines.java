package shop;

public class Lines {
    static long crunch(long rounds) {
        long total = 0;
        for (long i = 1; i < rounds; i++)
            total += Long.MAX_VALUE / (total | 1) / i; // the hot line
        return total;
    }

    public static void main(String[] arguments) {
        System.out.println(crunch(20_000_000));
    }
}
