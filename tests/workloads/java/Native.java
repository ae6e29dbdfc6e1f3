package known;

import java.util.function.IntUnaryOperator;

/** The functions of native.c and damage.c. The property "native" holds the library's path. */
public class Native {
    static {
        System.load(System.getProperty("native"));
        // The first call links the method, which runs Java code of the JDK.
        burn();
    }

    /** Returns the CPU time of the kernel's thread, which for a virtual thread is its carrier. */
    static native double threadSeconds();

    /** Sets the name by which the tests select this thread's samples. */
    static native void nameThread(String name);

    static native void burn();

    /** Calls the step through two C functions. */
    public static native int relay(IntUnaryOperator step, int argument);

    static native void relayInThread(IntUnaryOperator step);

    static native void redefine(Class<?> target, byte[] classFile);

    /** Works for some seconds while a part of the victim's methods or frames is overwritten. */
    public static native void damage(String kind, Class<?> victim, double seconds);
}
