package known;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/** Points POINT...: reaches Spot.spin() in each of those ways. "wait" waits for the end of stdin. */
public class Points {
    static Shape shape = new Shape();

    static class Shape {
        int corners() {
            return 0;
        }
    }

    /** Loading this class invalidates the compiled code that has inlined corners(). */
    static class Square extends Shape {
        @Override
        int corners() {
            return 4;
        }
    }

    static class Built {
        Built() {
            Spot.spin();
        }
    }

    static class Lazy {
        static int value;

        static {
            Spot.spin();
        }
    }

    static class Redefined {
        static void call() {
            Spot.spin();
        }
    }

    static void inlinedInner() {
        Spot.spin();
    }

    static void inlinedOuter() {
        inlinedInner();
    }

    /** The step of a loop has an earlier line than its body, which the line table stores apart. */
    static void backwards() {
        for (int i = 0; i < 1; i++, Spot.spin()) {
            Spot.result++;
            Spot.result++;
        }
    }

    static void initialiser() {
        if (Spot.isWarm())
            Lazy.value++;
    }

    static void sorted() {
        Arrays.sort(new Integer[] {2, 1}, (left, right) -> {
            Spot.spin();
            return left - right;
        });
    }

    static synchronized void locked() {
        Spot.spin();
    }

    static void handler(RuntimeException prepared) {
        try {
            throw prepared;
        } catch (RuntimeException expected) {
            Spot.spin();
        }
    }

    static void descend(int depth) {
        if (depth == 0)
            Spot.spin();
        else
            descend(depth - 1);
    }

    static void deoptimised() {
        Spot.result += shape.corners();
        Spot.spin();
        Spot.result += shape.corners();
    }

    static void größe函数𐐀() {
        Spot.spin();
    }

    static int calledBack(int argument) {
        Spot.spin();
        return argument;
    }

    interface Risky {
        void run() throws Throwable;
    }

    static Runnable unchecked(Risky action) {
        return () -> {
            try {
                action.run();
            } catch (Throwable error) {
                throw new AssertionError(error);
            }
        };
    }

    static void inThreads(String point) throws InterruptedException {
        Thread other = new Thread(() -> Spot.visit("other_thread", Points::locked));
        Thread thread = new Thread(() -> Spot.visit(point, Points::inlinedOuter));

        other.start();
        thread.start();
        other.join();
        thread.join();
    }

    /** These classes are compiled for Java 11, which has no virtual threads. */
    static void inVirtualThread(Runnable task) throws Exception {
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task))
                .join();
    }

    static void reach(String point) throws Exception {
        IntUnaryOperator callback = Points::calledBack;
        Runnable deep = () -> descend(Spot.isWarm() ? 300 : 2);

        switch (point) {
        case "wait":
            System.out.println("ready");
            System.in.readAllBytes();
            break;
        case "inlined":
        case "c_leaf":
            Spot.visit(point, Points::inlinedOuter);
            break;
        case "backwards":
            Spot.visit(point, Points::backwards);
            break;
        case "constructor":
            Spot.visit(point, Built::new);
            break;
        case "initialiser":
            Spot.visit(point, Points::initialiser);
            break;
        case "comparator":
            Spot.visit(point, Points::sorted);
            break;
        case "handler":
            RuntimeException prepared = new RuntimeException();
            Spot.visit(point, () -> handler(prepared));
            break;
        case "deep":
            Spot.visit(point, deep);
            break;
        case "wide_names":
            Spot.visit(point, Points::größe函数𐐀);
            break;
        case "reflection":
            Method method = Points.class.getDeclaredMethod("inlinedOuter");
            Spot.visit(point, unchecked(() -> method.invoke(null)));
            break;
        case "method_handle":
            MethodHandle handle = MethodHandles.lookup().findStatic(
                    Points.class, "inlinedOuter", MethodType.methodType(void.class));
            Spot.visit(point, unchecked(() -> {
                handle.invokeExact();
            }));
            break;
        case "deoptimised":
            Spot.visit(point, Points::deoptimised,
                       unchecked(() -> Class.forName("known.Points$Square")));
            break;
        case "redefined":
            Spot.visit(point, Redefined::call, () -> Native.redefine(
                    Redefined.class, Loader.classFile(Redefined.class.getName())));
            break;
        case "callback":
            Spot.visit(point, () -> Native.relay(callback, 0));
            break;
        case "native_thread":
            Native.relayInThread(argument -> {
                Spot.visit(point, Points::inlinedOuter);
                return argument;
            });
            break;
        case "threads":
            inThreads(point);
            break;
        case "virtual":
            inVirtualThread(() -> Spot.visit(point, Points::inlinedOuter));
            break;
        case "resumed":
            inVirtualThread(() -> Spot.visit(point, deep, Thread::yield));
            break;
        default:
            throw new IllegalArgumentException(point);
        }
    }

    public static void main(String[] points) throws Exception {
        for (String point : points)
            reach(point);
        // Nothing can be read after the exit, and a JVM that was attached to is read less often.
        Thread.sleep(Arrays.asList(points).contains("wait") ? 800 : 200);
    }
}
