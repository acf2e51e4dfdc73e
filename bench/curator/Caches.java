import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;

/** CuratorCache, as in docent_cache.go. */
final class Caches {
    static final int READS_PER_OP = 1000;

    /** Returns a loaded cache, which signals each later change. */
    private static CuratorCache open(Trial t, Semaphore changes) throws Exception {
        var cache = CuratorCache.build(t.clients.get(0), t.spec.Path());
        t.after(cache);
        cache.listenable().addListener(CuratorCacheListener.builder()
                .forInitialized(changes::release)
                .forCreatesAndChanges((old, node) -> changes.release())
                .afterInitialized()
                .build());
        cache.start();
        Trial.receive(changes, 1);
        Trial.expect("nodes cached", cache.size(), t.spec.Nodes());
        return cache;
    }

    private static int size(ChildData node) {
        return node.getData() == null ? 0 : node.getData().length;
    }

    static Trial.Operation load(Trial t) {
        return w -> {
            var changes = new Semaphore(0);
            var cache = open(t, changes);
            t.after(() -> {
                long total = cache.stream().mapToLong(Caches::size).sum();
                Trial.expect("bytes cached", total, (long) t.spec.Nodes() * t.spec.Size());
                w.client.setData().forPath(t.spec.node(t.spec.Nodes() - 1), new byte[t.spec.Size()]);
                Trial.receive(changes, 1);
            });
        };
    }

    static Trial.Operation read(Trial t) throws Exception {
        var cache = open(t, new Semaphore(0));
        var paths = IntStream.range(0, READS_PER_OP)
                .mapToObj(i -> t.spec.node(i * t.spec.Nodes() / READS_PER_OP))
                .toArray(String[]::new);
        return w -> {
            int total = 0;
            for (var path : paths) {
                total += size(cache.get(path).orElseThrow());
            }
            Trial.expect("bytes read", total, READS_PER_OP * t.spec.Size());
        };
    }

    static Trial.Operation change(Trial t) throws Exception {
        var changes = new Semaphore(0);
        open(t, changes);
        var last = t.spec.node(t.spec.Nodes() - 1);
        var value = new byte[t.spec.Size()];
        return w -> {
            t.clients.get(1).setData().forPath(last, value);
            Trial.receive(changes, 1);
        };
    }

    static Trial.Operation child(Trial t) throws Exception {
        var changes = new Semaphore(0);
        var cache = open(t, changes);
        var path = t.spec.Path() + "/new";
        var value = new byte[t.spec.Size()];
        return w -> {
            t.clients.get(1).create().forPath(path, value);
            Trial.receive(changes, 1);
            w.end();
            t.clients.get(1).delete().forPath(path);
            Trial.until(() -> cache.size() == t.spec.Nodes());
        };
    }

    static Trial.Operation follow(Trial t) throws Exception {
        var changes = new Semaphore(0);
        open(t, changes);
        return w -> Trial.receive(changes, t.spec.Count());
    }
}
