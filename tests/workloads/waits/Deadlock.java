import java.util.concurrent.CountDownLatch;

/** Two threads take two monitors in opposite orders. A third prints "ready" once both are blocked. */
public class Deadlock extends Thread {
    static final CountDownLatch bothHoldOne = new CountDownLatch(2);
    final Object first, second;

    Deadlock(String name, Object first, Object second) {
        super(name);
        this.first = first;
        this.second = second;
    }

    void lockBoth() {
        synchronized (first) {
            bothHoldOne.countDown();
            while (bothHoldOne.getCount() > 0)
                Thread.yield();
            synchronized (second) {
                System.exit(1);
            }
        }
    }

    @Override
    public void run() {
        lockBoth();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Object one = new Object(), other = new Object();
        Thread[] threads = {new Deadlock("forwards", one, other), new Deadlock("backwards", other, one)};
        for (Thread thread : threads)
            thread.start();
        for (Thread thread : threads) {
            while (thread.getState() != State.BLOCKED)
                Thread.sleep(10);
        }
        System.out.println("ready");
    }
}
