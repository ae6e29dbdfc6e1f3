import java.io.FileOutputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;

/** Chain SECONDS: compiled Java frames. It follows the rules of workload.h. */
public class Chain {
    static int result;

    static int spin(int rounds) {
        int state = 1;
        for (int i = 0; i < rounds; i++)
            state = (state * 1664525 + 1013904223) ^ (state >>> 7);
        return state;
    }

    static int inner(int rounds) {
        return spin(rounds) + 1;
    }

    static int outer(int rounds) {
        return inner(rounds) + 2;
    }

    public static void main(String[] arguments) throws Exception {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (int i = 0; i < 30000; i++)
            result += outer(20);

        Path self = Path.of("/proc/thread-self");
        try (FileOutputStream name = new FileOutputStream(self.resolve("comm").toFile())) {
            byte[] working = "working".getBytes(), resting = "java".getBytes();
            name.write(resting);
            long start = clock.getCurrentThreadCpuTime();
            long end = start + (long) (Double.parseDouble(arguments[0]) * 1e9);
            name.write(working);
            while (clock.getCurrentThreadCpuTime() < end)
                result += outer(1 << 24);
            name.write(resting);
            double seconds = (clock.getCurrentThreadCpuTime() - start) / 1e9;
            System.out.println("work " + Files.readSymbolicLink(self).getFileName() + " " + seconds);
        }
    }
}
