import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;

/** Logs in to a server with each JAAS section given, and prints what the server makes of it. */
public class SaslLogins {
    public static void main(String[] args) throws Exception {
        for (String server : args[0].split(",")) {
            for (String section : args[1].split(",")) {
                System.out.println(section + ": " + logIn(server, section));
            }
        }
        System.exit(0);
    }

    private static String logIn(String server, String section) throws Exception {
        ZKClientConfig config = new ZKClientConfig();
        config.setProperty(ZKClientConfig.LOGIN_CONTEXT_NAME_KEY, section);
        config.setProperty(ZKClientConfig.ZOOKEEPER_SERVER_PRINCIPAL, "zookeeper/127.0.0.1");
        CompletableFuture<KeeperState> outcome = new CompletableFuture<>();
        ZooKeeper zk = new ZooKeeper(server, 60_000, event -> {
            if (event.getState() == KeeperState.SaslAuthenticated || event.getState() == KeeperState.AuthFailed) {
                outcome.complete(event.getState());
            }
        }, config);
        if (outcome.get() == KeeperState.AuthFailed) {
            return "refused";
        }
        String path = zk.create("/java-", null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.PERSISTENT_SEQUENTIAL);
        zk.setData(path, new byte[1], 0);
        String owner = zk.getACL(path, null).get(0).getId().toString().trim();
        return owner + " " + zk.whoAmI().stream().map(id -> id.getAuthScheme() + ":" + id.getUser()).sorted().collect(Collectors.joining(" "));
    }
}
