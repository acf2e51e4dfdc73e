import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;

/**
 * Takes an InterProcessMutex on command, and reports it as the Go contender does.
 * Each hold is reported twice: once as ending on SUSPENDED, and once on LOST.
 * Its arguments are the server list and the session timeout in milliseconds.
 */
public class Contender {
    record Hold(long id, String lock, long granted) {
        String json(long ended, boolean lost) {
            return "{\"Hold\":{\"ID\":" + id + ",\"Lock\":\"" + lock + "\",\"Granted\":" + granted
                + ",\"Ended\":" + ended + ",\"Lost\":" + lost + "}}";
        }
    }

    static final List<ConnectionState> POLICIES = List.of(ConnectionState.SUSPENDED, ConnectionState.LOST);
    static final Map<ConnectionState, Hold> live = new EnumMap<>(ConnectionState.class);
    static long lastId;

    static synchronized void grant(String path) {
        long now = System.nanoTime();
        for (ConnectionState policy : POLICIES) {
            Hold hold = new Hold(++lastId, path + " " + policy, now);
            live.put(policy, hold);
            System.out.println(hold.json(0, false));
        }
    }

    /** Ends the holds whose policy is this state or a milder one. */
    static synchronized void end(ConnectionState state, boolean lost) {
        long now = System.nanoTime();
        for (ConnectionState policy : POLICIES.subList(0, POLICIES.indexOf(state) + 1)) {
            Hold hold = live.remove(policy);
            if (hold != null) {
                System.out.println(hold.json(now, lost));
            }
        }
    }

    static void keep(CuratorFramework client, String path, CountDownLatch release) {
        try {
            InterProcessMutex mutex = new InterProcessMutex(client, path);
            mutex.acquire();
            grant(path);
            release.await();
            end(ConnectionState.LOST, false);
            mutex.release();
        } catch (Exception e) {
            System.out.println("{\"Error\":\"" + e.getClass().getName() + "\"}");
        }
    }

    public static void main(String[] args) throws Exception {
        int timeout = Integer.parseInt(args[1]);
        CuratorFramework client = CuratorFrameworkFactory.builder()
            .connectString(args[0]).sessionTimeoutMs(timeout).connectionTimeoutMs(timeout)
            .ensembleTracker(false) // It would find the servers' own addresses, and go around the faults.
            .retryPolicy(new RetryForever(100)).build();
        client.getConnectionStateListenable().addListener((c, state) -> end(state, true));
        client.start();
        client.blockUntilConnected();

        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        CountDownLatch release = new CountDownLatch(0);
        Thread holder = new Thread();
        while (true) {
            System.out.println("{\"Reply\":{}}");
            String command = commands.readLine();
            if (command == null) {
                System.exit(0);
            }
            release.countDown();
            holder.join();
            if (command.startsWith("acquire ")) {
                CountDownLatch latch = release = new CountDownLatch(1);
                holder = new Thread(() -> keep(client, command.substring("acquire ".length()), latch));
                holder.start();
            }
        }
    }
}
