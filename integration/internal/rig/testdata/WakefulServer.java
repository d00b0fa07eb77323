import org.apache.zookeeper.server.quorum.CommitProcessor;
import org.apache.zookeeper.server.quorum.QuorumPeerMain;

/**
 * Runs Apache's server, and wakes its commit processor now and then. That of 3.8.0 can miss a
 * wake-up, and then holds a request until the next one comes (ZOOKEEPER-4537).
 */
final class WakefulServer {
    private static final long PAUSE_MS = 100;

    private WakefulServer() {}

    public static void main(String[] args) {
        Thread waker = new Thread(WakefulServer::keepWaking, "waker");
        waker.setDaemon(true);
        waker.start();
        QuorumPeerMain.main(args);
    }

    // Each term has a processor of its own. One that has nothing to do waits again.
    private static void keepWaking() {
        while (true) {
            Thread[] threads = new Thread[2 * Thread.activeCount()];
            Thread.enumerate(threads);
            for (Thread thread : threads) {
                if (thread instanceof CommitProcessor) {
                    synchronized (thread) {
                        thread.notifyAll();
                    }
                }
            }
            try {
                Thread.sleep(PAUSE_MS);
            } catch (InterruptedException stop) {
                return;
            }
        }
    }
}
