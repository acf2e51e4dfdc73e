import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.queue.DistributedQueue;
import org.apache.curator.framework.recipes.queue.QueueBuilder;
import org.apache.curator.framework.recipes.queue.QueueConsumer;
import org.apache.curator.framework.recipes.queue.QueueSerializer;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceType;

/** Discovery and queues, as in docent_services.go. */
final class Services {
    private static final String SERVICE = "api";
    private static final int PORT = 8080;

    private static final QueueSerializer<String> TEXT = new QueueSerializer<>() {
        @Override
        public byte[] serialize(String item) {
            return item.getBytes(UTF_8);
        }

        @Override
        public String deserialize(byte[] bytes) {
            return new String(bytes, UTF_8);
        }
    };

    private static List<ServiceDiscovery<Void>> registries(Trial t) throws Exception {
        var all = t.each(c -> ServiceDiscoveryBuilder.builder(Void.class).client(c).basePath(t.spec.Path()).build());
        for (var registry : all) {
            registry.start();
            t.after(registry);
        }
        return all;
    }

    static Trial.Operation register(Trial t) throws Exception {
        var all = registries(t);
        return w -> {
            // The builder would list the machine's addresses each time.
            var instance = new ServiceInstance<Void>(SERVICE, t.fresh(), "127.0.0.1", PORT, null, null,
                    System.currentTimeMillis(), ServiceType.DYNAMIC, null);
            all.get(w.seat).registerService(instance);
            all.get(w.seat).unregisterService(instance);
        };
    }

    static Trial.Operation list(Trial t) throws Exception {
        var all = registries(t);
        return w -> Trial.expect("instances", all.get(w.seat).queryForInstances(SERVICE).size(), t.spec.Count());
    }

    static Trial.Operation pick(Trial t) throws Exception {
        var provider = registries(t).get(0).serviceProviderBuilder().serviceName(SERVICE).build();
        provider.start();
        t.after(provider);
        return w -> {
            for (int i = 0; i < Caches.READS_PER_OP; i++) {
                Trial.expect("the port", provider.getInstance().getPort(), PORT);
            }
        };
    }

    private static QueueBuilder<String> queue(Trial t, CuratorFramework client, QueueConsumer<String> consumer) {
        return QueueBuilder.builder(client, consumer, TEXT, t.spec.Path() + "/items");
    }

    private static DistributedQueue<String> start(Trial t, QueueBuilder<String> builder) throws Exception {
        var queue = builder.buildQueue();
        queue.start();
        t.after(queue);
        return queue;
    }

    static Trial.Operation put(Trial t) throws Exception {
        var all = new ArrayList<DistributedQueue<String>>();
        for (var client : t.clients) {
            all.add(start(t, queue(t, client, null).putInBackground(false)));
        }
        return w -> all.get(w.seat).put(t.fresh());
    }

    static Trial.Operation fill(Trial t) throws Exception {
        var queue = start(t, queue(t, t.clients.get(0), null).putInBackground(true));
        return w -> {
            for (int i = 0; i < t.spec.Count(); i++) {
                queue.put(Integer.toString(i));
            }
            Trial.inTime(queue.flushPuts(Trial.TIMEOUT_SECONDS, TimeUnit.SECONDS));
        };
    }

    static Trial.Operation drain(Trial t) {
        var seen = ConcurrentHashMap.<String>newKeySet();
        var delivered = new Semaphore(0);
        var consumer = new QueueConsumer<String>() {
            @Override
            public void consumeMessage(String item) {
                if (seen.add(item)) {
                    delivered.release();
                }
            }

            @Override
            public void stateChanged(CuratorFramework client, ConnectionState state) {}
        };
        return w -> {
            for (var client : t.clients) {
                // Only with a lock path does an item outlive its consumer, as docent's do.
                start(t, queue(t, client, consumer).lockPath(t.spec.Path() + "/claims"));
            }
            Trial.receive(delivered, t.spec.Count());
        };
    }
}
