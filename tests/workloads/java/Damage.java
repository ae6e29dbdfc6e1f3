package known;

import java.util.function.Consumer;

/**
 * Damage KIND...: works while damage.c has overwritten something. Each kind gets a new copy of the
 * victim, which the profiler has not read yet. Run it so that only compiled() is compiled.
 */
public class Damage {
    public static class Victim_of_00 implements Consumer<String> {
        static void inner(String kind) {
            Spot.printStack(kind, 0);
            Native.damage(kind, Victim_of_00.class, Spot.SECONDS);
        }

        static void compiled(String kind) {
            inner(kind);
        }

        @Override
        public void accept(String kind) {
            compiled(kind);
        }
    }

    @SuppressWarnings("unchecked")
    public static void main(String[] kinds) throws Exception {
        for (String kind : kinds) {
            Class<?> victim = new Loader(0).loadClass("known.Damage$Victim_of_00");
            ((Consumer<String>) victim.getConstructor().newInstance()).accept(kind);
        }
    }
}
