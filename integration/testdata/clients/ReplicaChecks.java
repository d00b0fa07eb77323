import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher.Event.EventType;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/** Checks a replica at args[1] of the server at args[0], as a client that knows nothing of read-only mode. */
public class ReplicaChecks {
    public static void main(String[] args) {
        Checks.runAndExit(() -> check(args[0], args[1]));
    }

    private static void check(String memberAddress, String replicaAddress) throws Exception {
        BlockingQueue<Object> events = new LinkedBlockingQueue<>();
        ZooKeeper member = new ZooKeeper(memberAddress, Checks.PATIENCE_MS, event -> {});
        ZooKeeper replica = new ZooKeeper(replicaAddress, Checks.PATIENCE_MS,
                event -> events.add(event.getType() == EventType.None ? event.getState() : event.getType()));
        Checks.next(events, KeeperState.SyncConnected);
        long session = replica.getSessionId();

        Checks.equal(replica.exists("/java", true), null);
        member.create("/java", "up".getBytes(StandardCharsets.UTF_8), ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
        Checks.next(events, EventType.NodeCreated);
        Checks.equal(new String(replica.getData("/java", true, null), StandardCharsets.UTF_8), "up");
        Checks.fails(KeeperException.Code.NOTREADONLY, () -> replica.delete("/java", -1));

        Checks.askForRestart();
        Checks.next(events, KeeperState.Disconnected);
        member.close();
        Checks.next(events, KeeperState.SyncConnected);
        Checks.next(events, EventType.NodeDeleted);
        Checks.equal(replica.getSessionId(), session);
    }
}
