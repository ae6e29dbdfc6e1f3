package known;

/**
 * Inlined SECONDS: the time goes to an inlined loop that is too short to have a safepoint poll. The
 * next place for which the JVM records its inlined methods is in next(), which takes no time.
 */
public class Inlined {
    static long result;

    static long busy(long state) {
        for (int i = 0; i < 900; i++)
            state = state * 31 + (state >>> 5);
        return state;
    }

    static void idle() {
    }

    static void next() {
        idle();
    }

    static void both() {
        result = busy(result + 1);
        next();
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 20000; round++)
            both();

        double end = Native.threadSeconds() + Double.parseDouble(arguments[0]);

        Native.nameThread("inlined");
        while (Native.threadSeconds() < end) {
            for (int i = 0; i < 1000; i++)
                both();
        }
    }
}
