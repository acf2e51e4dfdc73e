import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.*;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.nodes.GroupMember;
import org.apache.curator.framework.recipes.queue.*;
import org.apache.curator.framework.recipes.shared.*;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryNTimes;
import org.apache.curator.x.discovery.*;
import org.apache.curator.x.discovery.details.JsonInstanceSerializer;

/**
 * Runs Curator's recipes on command. peer_test.go describes the protocol. Each Peer is one actor,
 * with a thread of its own, since Curator's locks belong to threads.
 */
public class Peer {
    static final PrintStream output = new PrintStream(System.out, true, UTF_8);
    static final RetryNTimes retry = new RetryNTimes(1000, 1);
    static CuratorFramework client;

    public static void main(String[] args) throws Exception {
        // Jackson looks payload classes up here.
        Thread.currentThread().setContextClassLoader(Peer.class.getClassLoader());
        client = CuratorFrameworkFactory.builder().connectString(args[0]).ensembleTracker(false)
                .sessionTimeoutMs(60_000).connectionTimeoutMs(60_000).retryPolicy(retry).build();
        client.start();
        var actors = new HashMap<String, Peer>();
        new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().forEach(line -> {
            var words = line.split("\t", -1);
            var actor = actors.computeIfAbsent(words[0], name -> new Peer());
            actor.thread.execute(() -> output.println(words[0] + "\t" + actor.serve(words[1], from(2, words))));
        });
        System.exit(0);
    }

    interface Question { Object ask(String[] args) throws Exception; }
    interface Command { void run(String[] args) throws Exception; }

    final ExecutorService thread = Executors.newSingleThreadExecutor();
    final Map<String, Question> verbs = new HashMap<>();
    final Deque<Closeable> opened = new ArrayDeque<>();

    Peer() {
        command("open", a -> open(a[0], a[1], from(2, a)));
        command("close", a -> { while (!opened.isEmpty()) opened.pop().close(); });
    }

    void question(String verb, Question question) { verbs.put(verb, question); }
    void command(String verb, Command command) { verbs.put(verb, a -> { command.run(a); return ""; }); }
    <T extends Closeable> T own(T recipe) { opened.push(recipe); return recipe; }

    static String[] from(int first, String[] words) { return Arrays.copyOfRange(words, first, words.length); }
    static byte[] bytes(String text) { return text.getBytes(UTF_8); }
    static String text(byte[] bytes) { return new String(bytes, UTF_8); }
    static int number(String text) { return Integer.parseInt(text); }

    String serve(String verb, String[] args) {
        try {
            return "ok\t" + verbs.get(verb).ask(args);
        } catch (Throwable e) {
            return "failed\t" + e.toString().replace('\n', ' ');
        }
    }

    void open(String kind, String path, String[] a) throws Exception {
        switch (kind) {
            case "mutex" -> mutex(new InterProcessMutex(client, path));
            case "multi-lock" -> lock(new InterProcessMultiLock(client, List.of(path, a[0])));
            case "reader" -> lock(new InterProcessReadWriteLock(client, path).readLock());
            case "writer" -> writer(new InterProcessReadWriteLock(client, path));
            case "semaphore-mutex" -> lock(new InterProcessSemaphoreMutex(client, path));
            case "semaphore" -> semaphore(new InterProcessSemaphoreV2(client, path, number(a[0])), number(a[1]));
            case "adjustable-semaphore" -> semaphore(new InterProcessSemaphoreV2(client, path, sharedCount(a[0], 0)), 1);
            case "latch" -> latch(path, a[0]);
            case "selector" -> selector(path, a[0]);
            case "barrier" -> barrier(new DistributedBarrier(client, path));
            case "double-barrier" -> doubleBarrier(new DistributedDoubleBarrier(client, path, number(a[0])));
            case "long" -> counter(new DistributedAtomicLong(client, path, retry), Long::valueOf);
            case "integer" -> counter(new DistributedAtomicInteger(client, path, retry), Integer::valueOf);
            case "shared-count" -> sharedCount(path, number(a[0]));
            case "shared-value" -> sharedValue(own(new SharedValue(client, path, bytes(a[0]))));
            case "gzip" -> gzip(path);
            case "group" -> group(own(new GroupMember(client, path, a[0], bytes(a[1]))));
            case "producer" -> queue(a[0], path, null, null);
            case "consumer" -> consumer(a[0], path, a.length > 1 ? a[1] : null);
            case "discovery" -> discovery(path, a[0], a.length > 1);
            default -> throw new IllegalArgumentException(kind);
        }
    }

    void lock(InterProcessLock lock) {
        command("acquire", a -> lock.acquire());
        question("try", a -> lock.acquire(0, MILLISECONDS));
        command("release", a -> lock.release());
    }

    void mutex(InterProcessMutex mutex) {
        lock(mutex);
        var asked = new CountDownLatch(1);
        command("make-revocable", a -> mutex.makeRevocable(m -> asked.countDown()));
        command("await-revocation", a -> asked.await());
        command("revoke", a -> Revoker.attemptRevoke(client, mutex.getParticipantNodes().iterator().next()));
    }

    void writer(InterProcessReadWriteLock rw) {
        lock(rw.writeLock());
        command("downgrade", a -> { rw.readLock().acquire(); rw.writeLock().release(); });
    }

    Collection<Lease> leases;

    void semaphore(InterProcessSemaphoreV2 semaphore, int count) {
        command("acquire", a -> leases = semaphore.acquire(count));
        question("try", a -> (leases = semaphore.acquire(count, 0, MILLISECONDS)) != null);
        command("release", a -> semaphore.returnAll(leases));
    }

    static List<String> ids(Collection<Participant> participants) {
        return participants.stream().map(p -> (p.isLeader() ? "*" : "") + p.getId()).toList();
    }

    void latch(String path, String id) {
        command("acquire", a -> {
            var latch = own(new LeaderLatch(client, path, id));
            latch.start();
            latch.await();
        });
        command("release", a -> opened.pop().close());
        question("participants", a -> ids(new LeaderLatch(client, path).getParticipants()));
    }

    void selector(String path, String id) {
        var leads = new Semaphore(0);
        var resign = new Semaphore(0);
        var listener = new LeaderSelectorListenerAdapter() {
            public void takeLeadership(CuratorFramework c) throws Exception {
                leads.release();
                resign.acquire();
            }
        };
        command("acquire", a -> {
            var selector = new LeaderSelector(client, path, listener);
            selector.setId(id);
            selector.start();
            leads.acquire();
        });
        command("release", a -> resign.release());
        question("participants", a -> ids(new LeaderSelector(client, path, listener).getParticipants()));
    }

    void barrier(DistributedBarrier barrier) {
        command("set", a -> barrier.setBarrier());
        command("lift", a -> barrier.removeBarrier());
        command("wait", a -> barrier.waitOnBarrier());
        question("passes", a -> barrier.waitOnBarrier(10, MILLISECONDS));
    }

    void doubleBarrier(DistributedDoubleBarrier barrier) {
        command("enter", a -> barrier.enter());
        command("leave", a -> barrier.leave());
    }

    <N> void counter(DistributedAtomicNumber<N> counter, java.util.function.Function<String, N> parse) {
        question("get", a -> counter.get().postValue());
        question("add", a -> {
            var result = counter.add(parse.apply(a[0]));
            if (!result.succeeded()) throw new IllegalStateException("out of retries");
            return result.postValue();
        });
    }

    SharedCount sharedCount(String path, int seed) throws Exception {
        var count = own(new SharedCount(client, path, seed));
        count.start();
        question("get", a -> count.getCount());
        command("set", a -> count.setCount(number(a[0])));
        command("add", a -> {
            VersionedValue<Integer> seen;
            do seen = count.getVersionedValue(); while (!count.trySetCount(seen, seen.getValue() + number(a[0])));
        });
        return count;
    }

    void sharedValue(SharedValue value) throws Exception {
        value.start();
        question("get", a -> text(value.getValue()));
        command("set", a -> value.setValue(bytes(a[0])));
    }

    void gzip(String path) {
        question("get", a -> text(client.getData().decompressed().forPath(path)));
        command("set", a -> client.setData().compressed().forPath(path, bytes(a[0])));
    }

    void group(GroupMember member) {
        member.start();
        command("set", a -> member.setThisData(bytes(a[0])));
        question("members", a -> {
            var members = new TreeMap<String, String>();
            member.getCurrentMembers().forEach((id, payload) -> members.put(id, text(payload)));
            return members;
        });
    }

    void consumer(String kind, String path, String lockPath) throws Exception {
        if (kind.equals("simple")) {
            question("take", a -> text(new SimpleDistributedQueue(client, path).take()));
            command("ack", a -> {});
            return;
        }
        var items = new LinkedBlockingQueue<String>();
        var acks = new Semaphore(0);
        question("take", a -> items.take());
        command("ack", a -> acks.release());
        queue(kind, path, lockPath, new QueueConsumer<>() {
            public void consumeMessage(String item) throws Exception {
                items.put(item);
                acks.acquire();
            }
            public void stateChanged(CuratorFramework c, ConnectionState state) {}
        });
    }

    /** A put's arguments are a key, which some kinds ignore, and the item. */
    void queue(String kind, String path, String lockPath, QueueConsumer<String> consumer) throws Exception {
        var builder = QueueBuilder.builder(client, consumer, new QueueSerializer<String>() {
            public byte[] serialize(String item) { return bytes(item); }
            public String deserialize(byte[] item) { return text(item); }
        }, path).putInBackground(false);
        if (lockPath != null) builder.lockPath(lockPath);
        switch (kind) {
            case "simple" -> command("put", a -> new SimpleDistributedQueue(client, path).offer(bytes(a[1])));
            case "fifo" -> {
                var queue = own(builder.buildQueue());
                queue.start();
                command("put", a -> queue.put(a[1]));
                command("put-multi", a -> queue.putMulti(new ArrayDeque<>(List.of(a))::poll));
            }
            case "id" -> {
                var queue = own(builder.buildIdQueue());
                queue.start();
                command("put", a -> queue.put(a[1], a[0]));
                question("remove", a -> queue.remove(a[0]));
            }
            case "priority" -> {
                var queue = own(builder.buildPriorityQueue(0));
                queue.start();
                command("put", a -> queue.put(a[1], number(a[0])));
            }
            case "delay" -> {
                var queue = own(builder.buildDelayQueue());
                queue.start();
                command("put", a -> queue.put(a[1], Long.parseLong(a[0])));
            }
            default -> throw new IllegalArgumentException(kind);
        }
    }

    public static class Details {
        public String zone;
        public String toString() { return "Details(" + zone + ")"; }
    }

    void discovery(String path, String payload, boolean writesEnabled) throws Exception {
        var details = new Details();
        details.zone = "z\u00fcrich";
        switch (payload) {
            case "details" -> discovery(path, Details.class, details, writesEnabled);
            case "string" -> discovery(path, String.class, details.zone, writesEnabled);
            case "list" -> discovery(path, List.class, new ArrayList<>(List.of(details.zone)), writesEnabled);
            case "map" -> discovery(path, Map.class, new HashMap<>(Map.of("zone", details.zone)), writesEnabled);
            case "none" -> discovery(path, Void.class, null, writesEnabled);
            default -> throw new IllegalArgumentException(payload);
        }
    }

    ServiceProvider<?> provider;

    <T> void discovery(String path, Class<T> type, T payload, boolean writesEnabled) throws Exception {
        var builder = ServiceDiscoveryBuilder.builder(type).client(client).basePath(path);
        if (writesEnabled) builder.serializer(new JsonInstanceSerializer<>(type, false));
        var services = own(builder.build());
        services.start();
        java.util.function.Function<String[], ServiceInstance<T>> instance = a -> new ServiceInstance<>(
                "api", a[0], "api.example", 8080, 8443, payload, 1700000000123L, ServiceType.valueOf(a[1]),
                new UriSpec("{scheme}://{address}:{ssl-port}/{id}"), Boolean.parseBoolean(a[2]));
        command("register", a -> services.registerService(instance.apply(a)));
        command("update", a -> services.updateService(instance.apply(a)));
        question("query", a -> services.queryForInstances("api").stream().map(i -> String.format(
                "%s %s %s %s %s %s %s %s %s %s", i.getName(), i.getId(), i.getAddress(), i.getPort(), i.getSslPort(),
                i.getServiceType(), i.getRegistrationTimeUTC(), i.buildUriSpec(), i.isEnabled(), i.getPayload())).toList());
        question("provided", a -> {
            if (provider == null) {
                provider = own(services.serviceProviderBuilder().serviceName("api").build());
                provider.start();
            }
            return provider.getAllInstances().stream().map(i -> i.getId()).sorted().toList();
        });
    }
}
