import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/**
 * Runs args[1] writers on the servers at args[0], each with one request in flight and args[2] ms between its writes.
 * For each line of input, it waits until all have gone on, and prints what they have noticed since the last.
 */
public class SteadyWriters {
    private static final AtomicInteger ERRORS = new AtomicInteger();
    private static final AtomicInteger LANDED = new AtomicInteger();
    private static final AtomicInteger DISCONNECTIONS = new AtomicInteger();

    public static void main(String[] args) {
        Checks.runAndExit(() -> report(start(args[0], Integer.parseInt(args[1]), Long.parseLong(args[2]))));
    }

    private static AtomicLongArray start(String addresses, int count, long thinkMs) {
        AtomicLongArray written = new AtomicLongArray(count);
        for (int i = 0; i < count; i++) {
            int writer = i;
            new Thread(() -> Checks.runAndExit(() -> write(addresses, thinkMs, () -> written.incrementAndGet(writer)))).start();
        }
        return written;
    }

    private static void write(String addresses, long thinkMs, Runnable onWritten) throws Exception {
        ZooKeeper client = new ZooKeeper(addresses, Checks.PATIENCE_MS, event -> {
            if (event.getState() == KeeperState.Disconnected) {
                DISCONNECTIONS.incrementAndGet();
            }
        });
        String path = client.create("/steady-", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL);
        boolean isInDoubt = false;
        for (int version = 0; ; ) {
            try {
                client.setData(path, null, version);
            } catch (KeeperException.ConnectionLossException lost) {
                ERRORS.incrementAndGet();
                isInDoubt = true;
                continue;
            } catch (KeeperException.BadVersionException refused) {
                Checks.equal(isInDoubt, true);
                LANDED.incrementAndGet();
            }
            version++;
            isInDoubt = false;
            onWritten.run();
            if (thinkMs > 0) {
                Thread.sleep(thinkMs);
            }
        }
    }

    private static void report(AtomicLongArray written) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            for (int i = 0; i < written.length(); i++) {
                for (long wanted = written.get(i) + 2; written.get(i) < wanted; ) {
                    Thread.sleep(1);
                }
            }
            System.out.printf("%s: %d errors, %d landed, %d disconnections%n",
                    line, ERRORS.getAndSet(0), LANDED.getAndSet(0), DISCONNECTIONS.getAndSet(0));
        }
    }
}
