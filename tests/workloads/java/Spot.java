package known;

import java.nio.charset.StandardCharsets;

/** Works at one line, and prints the stack that the JVM itself sees there. */
public class Spot {
    public static final double SECONDS = Double.parseDouble(System.getProperty("seconds", "0.05"));
    /** This many calls get a method compiled by C2. */
    private static final int ROUNDS = Integer.getInteger("rounds", 12000);
    private static final ThreadLocal<Spot> CURRENT = new ThreadLocal<>();
    static long result;

    private final String point;
    private final Runnable before;
    private boolean isWarm;

    private Spot(String point, Runnable before) {
        this.point = point;
        this.before = before;
    }

    /**
     * Runs a path that leads to spin() until it is warm. The last time, spin() runs `before` and
     * then works, with the thread named `point`.
     */
    static void visit(String point, Runnable path, Runnable before) {
        Spot spot = new Spot(point, before);

        CURRENT.set(spot);
        for (int round = ROUNDS; round >= 0; round--) {
            spot.isWarm = round == 0;
            path.run();
        }
    }

    static void visit(String point, Runnable path) {
        visit(point, path, null);
    }

    static boolean isWarm() {
        return CURRENT.get().isWarm;
    }

    /** The tests forbid inlining this, so its rare branch does not deoptimise its callers. */
    static void spin() {
        if (isWarm())
            CURRENT.get().work();
    }

    /** Prints the stack of the caller, root first, without its innermost frames. */
    public static void printStack(String point, int skipped) {
        StackTraceElement[] frames = Thread.currentThread().getStackTrace();
        StringBuilder text = new StringBuilder("stack " + point);

        // The first two frames are those of getStackTrace() and of this method.
        for (int i = frames.length - 1; i >= 2 + skipped; i--)
            text.append(' ').append(frames[i].getClassName()).append(';')
                    .append(frames[i].getMethodName()).append(';').append(frames[i].getFileName())
                    .append(';').append(frames[i].getLineNumber());

        byte[] line = text.append('\n').toString().getBytes(StandardCharsets.UTF_8);
        System.out.write(line, 0, line.length);
        System.out.flush();
    }

    private static void burn() {
        long state = result;
        for (long i = 0; i < 50000; i++) state = state * 6364136223846793005L + (state >>> 7) + i;
        result = state;
    }

    private void work() {
        boolean isInC = point.equals("c_leaf");

        printStack(point, 1);
        if (before != null)
            before.run();

        double end = Native.threadSeconds() + SECONDS;

        Native.nameThread(point);
        while (Native.threadSeconds() < end) {
            if (isInC)
                Native.burn();
            else
                burn();
        }
        Native.nameThread("between");
    }
}
