import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/** Checks a read-only server at args[0] whose leader then returns. */
public class ReadOnlyChecks {
    public static void main(String[] args) throws Exception {
        BlockingQueue<KeeperState> states = new LinkedBlockingQueue<>();
        ZooKeeper zk = new ZooKeeper(args[0], 60_000, event -> states.add(event.getState()), true);
        await(states, KeeperState.ConnectedReadOnly);
        if (!zk.getChildren("/kept", false).isEmpty()) {
            throw new AssertionError("/kept has children");
        }
        try {
            create(zk);
            throw new AssertionError("a write went through");
        } catch (KeeperException.NotReadOnlyException expected) {
            System.out.println("start the leader");
        }
        await(states, KeeperState.SyncConnected);
        create(zk);
        zk.close();
    }

    private static void create(ZooKeeper zk) throws Exception {
        zk.create("/java", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
    }

    private static void await(BlockingQueue<KeeperState> states, KeeperState want) throws InterruptedException {
        for (KeeperState state = states.take(); state != want; state = states.take()) {
            if (state != KeeperState.Disconnected) {
                throw new AssertionError("got " + state + ", want " + want);
            }
        }
    }
}
