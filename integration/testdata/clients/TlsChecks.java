import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.X509Certificate;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.Scanner;
import javax.security.auth.x500.X500Principal;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.util.PemReader;

/** Answers each line of its input, a command and its arguments between tabs, with a line in a file. */
public final class TlsChecks {
    private static final String PASSWORD = "hunter2";

    public static void main(String[] args) throws Exception {
        Scanner input = new Scanner(System.in, "UTF-8");
        for (int n = 0; input.hasNextLine(); n++) {
            Path partial = Files.writeString(Path.of(args[0], "partial"), answer(input.nextLine().split("\t", -1)));
            Files.move(partial, Path.of(args[0], "answer" + n));
        }
    }

    private static String answer(String[] words) throws Exception {
        return switch (words[0]) {
            case "format" -> new X500Principal(HexFormat.of().parseHex(words[1])).getName();
            case "parses" -> String.valueOf(parses(words[1]));
            case "convert" -> convert(new File(words[1]), words[2]);
            case "connect" -> connect(words[1], words[2], words[3], words[4]);
            default -> throw new IllegalArgumentException(words[0]);
        };
    }

    private static boolean parses(String name) {
        try {
            new X500Principal(name);
            return true;
        } catch (IllegalArgumentException e) {
            return false;
        }
    }

    /** Writes a PEM key or trust store as one of Java's types, and returns its path. */
    private static String convert(File pem, String type) throws Exception {
        KeyStore store = KeyStore.getInstance(type);
        store.load(null, null);
        List<X509Certificate> chain = PemReader.readCertificateChain(pem);
        if (Files.readString(pem.toPath()).contains("PRIVATE KEY")) {
            store.setKeyEntry("key", PemReader.loadPrivateKey(pem, Optional.empty()), PASSWORD.toCharArray(), chain.toArray(new Certificate[0]));
        } else {
            store.setCertificateEntry("ca", chain.get(0));
        }
        String path = pem + (type.equals("JKS") ? ".jks" : ".p12");
        try (OutputStream out = new FileOutputStream(path)) {
            store.store(out, PASSWORD.toCharArray());
        }
        return path;
    }

    /** Makes a znode that only this client may use, and returns the id in its ACL. */
    private static String connect(String address, String protocol, String keyStore, String trustStore) throws Exception {
        String password = keyStore.endsWith(".pem") ? "" : PASSWORD;
        ZKClientConfig config = new ZKClientConfig();
        config.setProperty("zookeeper.client.secure", "true");
        config.setProperty("zookeeper.clientCnxnSocket", "org.apache.zookeeper.ClientCnxnSocketNetty");
        config.setProperty("zookeeper.ssl.protocol", protocol);
        config.setProperty("zookeeper.ssl.keyStore.location", keyStore);
        config.setProperty("zookeeper.ssl.keyStore.password", password);
        config.setProperty("zookeeper.ssl.trustStore.location", trustStore);
        config.setProperty("zookeeper.ssl.trustStore.password", password);
        ZooKeeper zk = new ZooKeeper(address, 60_000, event -> { }, config);
        try {
            String path = zk.create("/own", new byte[500_000], ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.EPHEMERAL_SEQUENTIAL);
            return zk.getData(path, false, null).length + " bytes for " + zk.getACL(path, null).get(0).getId().getId();
        } finally {
            zk.close();
        }
    }
}
