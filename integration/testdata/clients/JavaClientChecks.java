import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.zookeeper.ZooDefs.Ids.CREATOR_ALL_ACL;
import static org.apache.zookeeper.ZooDefs.Ids.OPEN_ACL_UNSAFE;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/** Checks the server at args[0] with Apache's own client. */
@SuppressWarnings("try") // ZooKeeper.close declares InterruptedException, and nothing here interrupts.
public final class JavaClientChecks {
    /** Keeps changes of state as "State", and events as "Type path". */
    private static final class Recorder implements Watcher {
        private final BlockingQueue<String> seen = new LinkedBlockingQueue<>();

        @Override
        public void process(WatchedEvent e) {
            seen.add(e.getPath() == null ? e.getState().name() : e.getType() + " " + e.getPath());
        }

        void expect(String... events) throws InterruptedException {
            for (String event : events) {
                Checks.next(seen, event);
            }
        }
    }

    private final String address;
    private final Recorder states = new Recorder();
    private final ZooKeeper zk;

    private JavaClientChecks(String address) throws IOException {
        this.address = address;
        this.zk = new ZooKeeper(address, Checks.PATIENCE_MS, states);
    }

    public static void main(String[] args) {
        Checks.runAndExit(() -> {
            JavaClientChecks checks = new JavaClientChecks(args[0]);
            checks.states.expect("SyncConnected");
            checks.znodes();
            checks.sweptZnodes();
            checks.pipelining();
            checks.multi();
            checks.acl();
            checks.watches();
            checks.chroot();
            checks.restart();
            checks.expiry();
        });
    }

    private String create(String path, CreateMode mode) throws Exception {
        return zk.create(path, "one".getBytes(UTF_8), OPEN_ACL_UNSAFE, mode);
    }

    private void znodes() throws Exception {
        create("/app", CreateMode.PERSISTENT);
        String job = create("/app/job-", CreateMode.EPHEMERAL_SEQUENTIAL);
        Checks.equal(job, "/app/job-0000000000");
        Checks.equal(zk.getEphemerals("/app"), List.of(job));
        Checks.equal(zk.getAllChildrenNumber("/app"), 1);
        Checks.fails(Code.NOCHILDRENFOREPHEMERALS, () -> create(job + "/child", CreateMode.PERSISTENT));
        Checks.fails(Code.BADVERSION, () -> zk.setData("/app", null, 1));

        byte[] large = new byte[1_000_000];
        Arrays.fill(large, (byte) 7);
        Stat written = zk.setData("/app", large, 0);
        Stat read = new Stat();
        Checks.equal(Arrays.equals(zk.getData("/app", false, read), large), true);
        Checks.equal(read, written);
    }

    private void sweptZnodes() throws Exception {
        create("/box", CreateMode.CONTAINER);
        zk.create("/box/brief", null, OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_WITH_TTL, null, 50);
        Checks.eventually(() -> zk.exists("/box", false) == null);
    }

    private void pipelining() throws Exception {
        int count = 2000;
        create("/pipeline", CreateMode.PERSISTENT);
        BlockingQueue<Integer> versions = new LinkedBlockingQueue<>();
        for (int i = 0; i < count; i++) {
            zk.setData("/pipeline", null, i, (code, path, context, stat) -> {}, null);
            zk.exists("/pipeline", false, (code, path, context, stat) -> versions.add(stat.getVersion()), null);
        }
        for (int i = 1; i <= count; i++) {
            Checks.next(versions, i);
        }
    }

    private void multi() throws Exception {
        Op create = Op.create("/multi", null, OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        Checks.fails(Code.BADVERSION, () -> zk.multi(List.of(create, Op.check("/multi", 1))));
        zk.multi(List.of(create, Op.setData("/multi", "two".getBytes(UTF_8), 0)));
        List<OpResult> results = zk.multi(List.of(Op.getData("/multi"), Op.getChildren("/missing")));
        Checks.equal(new String(((OpResult.GetDataResult) results.get(0)).getData(), UTF_8), "two");
        Checks.equal(results.get(1), new OpResult.ErrorResult(Code.NONODE.intValue()));
    }

    private void acl() throws Exception {
        zk.addAuthInfo("digest", "ann:secret".getBytes(UTF_8));
        Checks.equal(zk.whoAmI().stream().map(who -> who.getUser()).sorted().toList(), List.of("127.0.0.1", "ann"));
        zk.create("/secret", null, CREATOR_ALL_ACL, CreateMode.PERSISTENT);
        Checks.equal(zk.getACL("/secret", null).get(0).getId().getScheme(), "digest");
        try (ZooKeeper stranger = new ZooKeeper(address, Checks.PATIENCE_MS, new Recorder())) {
            Checks.fails(Code.NOAUTH, () -> stranger.getData("/secret", false, null));
        }
    }

    private void watches() throws Exception {
        Recorder once = new Recorder();
        Recorder recursive = new Recorder();
        zk.addWatch("/tree", recursive, AddWatchMode.PERSISTENT_RECURSIVE);
        create("/tree", CreateMode.PERSISTENT);
        zk.exists("/tree/leaf", once);
        create("/tree/leaf", CreateMode.PERSISTENT);
        zk.getChildren("/tree/leaf", once);
        zk.setData("/tree/leaf", null, -1);
        zk.delete("/tree/leaf", -1);
        once.expect("NodeCreated /tree/leaf", "NodeDeleted /tree/leaf");
        recursive.expect("NodeCreated /tree", "NodeCreated /tree/leaf", "NodeDataChanged /tree/leaf", "NodeDeleted /tree/leaf");
        zk.removeAllWatches("/tree", Watcher.WatcherType.Any, false);
        Checks.fails(Code.NOWATCHER, () -> zk.removeAllWatches("/tree", Watcher.WatcherType.Any, false));
    }

    private void chroot() throws Exception {
        try (ZooKeeper inside = new ZooKeeper(address + "/app", Checks.PATIENCE_MS, new Recorder())) {
            Checks.equal(inside.getChildren("/", false), List.of("job-0000000000"));
        }
    }

    private void restart() throws Exception {
        long session = zk.getSessionId();
        create("/live", CreateMode.EPHEMERAL);
        Recorder watcher = new Recorder();
        zk.getData("/live", watcher, null);
        zk.addWatch("/later", watcher, AddWatchMode.PERSISTENT);

        Checks.askForRestart();
        states.expect("Disconnected", "SyncConnected");
        Checks.equal(zk.exists("/live", false).getEphemeralOwner(), session);
        Checks.equal(zk.getData("/secret", false, null), null);
        zk.delete("/live", -1);
        create("/later", CreateMode.PERSISTENT);
        watcher.expect("Disconnected", "SyncConnected", "NodeDeleted /live", "NodeCreated /later");
    }

    private void expiry() throws Exception {
        zk.close();
        Recorder late = new Recorder();
        try (ZooKeeper same = new ZooKeeper(address, Checks.PATIENCE_MS, late, zk.getSessionId(), zk.getSessionPasswd())) {
            late.expect("Expired");
        }
    }
}
