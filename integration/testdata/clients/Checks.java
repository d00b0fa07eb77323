import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.KeeperException;

/** Assertions for the Java programs. */
final class Checks {
    static final int PATIENCE_MS = 60_000;

    interface Action {
        void run() throws Exception;
    }

    private Checks() {}

    /** Exits with the checks' verdict, whatever threads they leave behind. */
    static void runAndExit(Action checks) {
        try {
            checks.run();
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    static void equal(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static void fails(KeeperException.Code want, Action action) throws Exception {
        try {
            action.run();
        } catch (KeeperException e) {
            equal(e.code(), want);
            return;
        }
        throw new AssertionError("got no error, want " + want);
    }

    static <T> void next(BlockingQueue<T> queue, T want) throws InterruptedException {
        equal(queue.poll(PATIENCE_MS, TimeUnit.MILLISECONDS), want);
    }

    static void eventually(Callable<Boolean> condition) throws Exception {
        long deadline = System.currentTimeMillis() + PATIENCE_MS;
        while (!condition.call()) {
            if (System.currentTimeMillis() > deadline) {
                throw new AssertionError("gave up waiting");
            }
            Thread.sleep(10);
        }
    }

    /** The test that runs this program answers by killing and restarting the server. */
    static void askForRestart() {
        System.out.println("restart the server");
    }
}
