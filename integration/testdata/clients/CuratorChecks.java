import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.data.Stat;

/** Checks the server at args[0] with Curator's recipes. */
public final class CuratorChecks {
    private static final int SESSIONS = 4;
    private static final int TURNS = 10;

    private interface Work {
        void run(CuratorFramework client) throws Exception;
    }

    private final String address;
    private final CuratorFramework client;

    private CuratorChecks(String address) throws InterruptedException {
        this.address = address;
        this.client = connect();
    }

    public static void main(String[] args) {
        Checks.runAndExit(() -> {
            CuratorChecks checks = new CuratorChecks(args[0]);
            checks.mutex();
            checks.leaderLatch();
            checks.cache();
            checks.atomicLong();
            checks.barrier();
            checks.queue();
            checks.persistentNode();
            checks.restart();
        });
    }

    private CuratorFramework connect() throws InterruptedException {
        CuratorFramework connected =
                CuratorFrameworkFactory.newClient(address, Checks.PATIENCE_MS, Checks.PATIENCE_MS, new RetryForever(10));
        connected.start();
        Checks.equal(connected.blockUntilConnected(Checks.PATIENCE_MS, MILLISECONDS), true);
        return connected;
    }

    /** Runs work in several sessions at once. */
    private void inSessions(Work work) throws Exception {
        Callable<Void> task = () -> {
            try (CuratorFramework own = connect()) {
                work.run(own);
            }
            return null;
        };
        ExecutorService pool = Executors.newFixedThreadPool(SESSIONS);
        for (Future<Void> result : pool.invokeAll(Collections.nCopies(SESSIONS, task))) {
            result.get();
        }
        pool.shutdown();
    }

    private void mutex() throws Exception {
        client.create().forPath("/locked");
        inSessions(own -> {
            InterProcessMutex mutex = new InterProcessMutex(own, "/mutex");
            for (int i = 0; i < TURNS; i++) {
                mutex.acquire();
                // This fails if someone else writes between the read and the write.
                own.setData().withVersion(own.checkExists().forPath("/locked").getVersion()).forPath("/locked");
                mutex.release();
            }
        });
        Checks.equal(client.checkExists().forPath("/locked").getVersion(), SESSIONS * TURNS);
        Checks.eventually(() -> client.checkExists().forPath("/mutex") == null); // It is a container.
    }

    private void leaderLatch() throws Exception {
        try (LeaderLatch second = new LeaderLatch(client, "/latch", "second")) {
            try (CuratorFramework leaving = connect()) {
                LeaderLatch first = new LeaderLatch(leaving, "/latch", "first");
                first.start();
                Checks.equal(first.await(Checks.PATIENCE_MS, MILLISECONDS), true);
                second.start();
                Checks.eventually(() -> second.getParticipants().size() == 2);
                Checks.equal(second.getLeader().getId(), "first");
                Checks.equal(second.hasLeadership(), false);
            }
            Checks.equal(second.await(Checks.PATIENCE_MS, MILLISECONDS), true);
        }
    }

    private void cache() throws Exception {
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        try (CuratorCache cache = CuratorCache.build(client, "/cached")) {
            client.create().forPath("/cached");
            cache.listenable().addListener(CuratorCacheListener.builder()
                    .forInitialized(() -> seen.add("ready"))
                    .forCreates(node -> seen.add("created " + node.getPath()))
                    .forChanges((before, node) -> seen.add("changed to " + new String(node.getData(), UTF_8)))
                    .forDeletes(node -> seen.add("deleted " + node.getPath()))
                    .build());
            cache.start();
            Checks.next(seen, "created /cached");
            Checks.next(seen, "ready");
            client.create().forPath("/cached/leaf");
            Checks.next(seen, "created /cached/leaf");
            client.setData().forPath("/cached/leaf", "two".getBytes(UTF_8));
            Checks.next(seen, "changed to two");
            client.delete().forPath("/cached/leaf");
            Checks.next(seen, "deleted /cached/leaf");
        }
    }

    private void atomicLong() throws Exception {
        inSessions(own -> {
            DistributedAtomicLong counter = new DistributedAtomicLong(own, "/counter", new RetryForever(1));
            for (int i = 0; i < TURNS; i++) {
                Checks.equal(counter.increment().succeeded(), true);
            }
        });
        long total = new DistributedAtomicLong(client, "/counter", new RetryForever(1)).get().postValue();
        Checks.equal(total, (long) SESSIONS * TURNS);
    }

    private void barrier() throws Exception {
        AtomicInteger arrived = new AtomicInteger();
        CountDownLatch entered = new CountDownLatch(SESSIONS);
        inSessions(own -> {
            DistributedDoubleBarrier barrier = new DistributedDoubleBarrier(own, "/barrier", SESSIONS);
            arrived.incrementAndGet();
            Checks.equal(barrier.enter(Checks.PATIENCE_MS, MILLISECONDS), true);
            Checks.equal(arrived.get(), SESSIONS);
            // The recipe can strand a member who is still entering when another leaves.
            entered.countDown();
            entered.await();
            Checks.equal(barrier.leave(Checks.PATIENCE_MS, MILLISECONDS), true);
        });
    }

    private void queue() throws Exception {
        SimpleDistributedQueue queue = new SimpleDistributedQueue(client, "/queue");
        List<String> items = List.of("first", "second", "third");
        for (String item : items) {
            queue.offer(item.getBytes(UTF_8));
        }
        for (String item : items) {
            Checks.equal(new String(queue.take(), UTF_8), item);
        }
        Checks.equal(queue.poll(), null);
    }

    private void persistentNode() throws Exception {
        try (PersistentNode node = new PersistentNode(client, CreateMode.EPHEMERAL, false, "/present", new byte[0])) {
            node.start();
            Checks.equal(node.waitForInitialCreate(Checks.PATIENCE_MS, MILLISECONDS), true);
            long firstCreated = client.checkExists().forPath("/present").getCzxid();
            client.delete().forPath("/present");
            Checks.eventually(() -> {
                Stat stat = client.checkExists().forPath("/present");
                return stat != null && stat.getCzxid() > firstCreated;
            });
        }
    }

    private void restart() throws Exception {
        InterProcessMutex held = new InterProcessMutex(client, "/held");
        held.acquire();
        BlockingQueue<ConnectionState> states = new LinkedBlockingQueue<>();
        client.getConnectionStateListenable().addListener((ignored, state) -> states.add(state));

        Checks.askForRestart();
        Checks.next(states, ConnectionState.SUSPENDED);
        Checks.next(states, ConnectionState.RECONNECTED);
        try (CuratorFramework rival = connect()) {
            InterProcessMutex wanted = new InterProcessMutex(rival, "/held");
            Checks.equal(wanted.acquire(0, MILLISECONDS), false);
            held.release();
            Checks.equal(wanted.acquire(Checks.PATIENCE_MS, MILLISECONDS), true);
        }
    }
}
