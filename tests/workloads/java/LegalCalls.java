package known;

import java.util.function.IntUnaryOperator;

/**
 * LegalCalls MODE SECONDS [FIRST]: runs generated methods whose names say who may call them.
 * harness/java_calls.py writes those, and explains their names.
 *
 * The methods are loaded in generations, from number FIRST on. Generations differ only in the tag
 * in their names, so they reuse each other's addresses. While one runs, the thread is named tag-TAG.
 */
public class LegalCalls {
    private static final int TAGS = 100;
    static int result;

    static void run(int generation, double seconds) {
        Loader loader = new Loader(generation % TAGS);
        IntUnaryOperator root;

        try {
            root = (IntUnaryOperator) loader.loadClass("made.Calls" + loader.tagged)
                    .getField("ROOT").get(null);
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }

        double end = Native.threadSeconds() + seconds;

        Native.nameThread("tag-" + generation % TAGS);
        while (Native.threadSeconds() < end) {
            for (int i = 0; i < 20; i++)
                result += root.applyAsInt(i);
        }
        Native.nameThread("between");
    }

    /** Each generation runs for `life` seconds, and every `kept` generations they are unloaded. */
    static void churn(int first, double seconds, double life, int kept) {
        for (int count = 1; count <= seconds / life; count++) {
            run(first + count, life);
            if (count % kept == 0)
                System.gc();
        }
    }

    public static void main(String[] arguments) {
        double seconds = Double.parseDouble(arguments[1]);
        int first = arguments.length > 2 ? Integer.parseInt(arguments[2]) : 1;

        switch (arguments[0]) {
        case "steady":
            run(first, seconds);
            break;
        case "churn":
            churn(first, seconds, 0.05, 2);
            break;
        case "unloading":
            churn(first, seconds, 0.01, 1);
            break;
        case "threads":
            for (int number = 0; number < 3; number++) {
                int own = first + 33 * number;
                new Thread(() -> churn(own, seconds / 3, 0.05, 3)).start();
            }
            break;
        default:
            throw new IllegalArgumentException(arguments[0]);
        }
    }
}
