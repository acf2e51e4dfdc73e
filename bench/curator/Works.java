import java.util.Collections;
import org.apache.zookeeper.ZKUtil;

/** The works by name, and the plain operations. Each mirrors docent's work of that name. */
final class Works {
    static Trial.Operation ready(Trial t) throws Exception {
        var path = t.spec.Path();
        var value = new byte[t.spec.Size()];
        return switch (t.spec.Work()) {
            case "get" -> w -> Trial.expect("bytes read", w.client.getData().forPath(path).length, value.length);
            case "set" -> w -> w.client.setData().forPath(path, value);
            case "create" -> w -> w.client.delete().forPath(w.client.create().forPath(path + "/" + t.fresh(), value));
            case "txn" -> {
                var step = t.clients.get(0).transactionOp().setData().forPath(path, value);
                var steps = Collections.nCopies(t.spec.Count(), step);
                yield w -> w.client.transaction().forOperations(steps);
            }
            // This deletes in batches. Curator's deletingChildrenIfNeeded sends a request for each node.
            case "delete" -> w -> ZKUtil.deleteRecursive(w.client.getZookeeperClient().getZooKeeper(), path, 1000);
            case "mutex", "herd" -> Coordination.mutex(t);
            case "keyed" -> Coordination.keyed(t);
            case "rw" -> Coordination.readWrite(t);
            case "semaphore" -> Coordination.semaphore(t);
            case "counter" -> Coordination.counter(t);
            case "term" -> Coordination.term(t);
            case "failover" -> Coordination.failover(t);
            case "barrier" -> Coordination.barrier(t);
            case "double" -> Coordination.doubleBarrier(t);
            case "load" -> Caches.load(t);
            case "read" -> Caches.read(t);
            case "change" -> Caches.change(t);
            case "child", "child-recursive" -> Caches.child(t);
            case "follow" -> Caches.follow(t);
            case "register" -> Services.register(t);
            case "list" -> Services.list(t);
            case "pick" -> Services.pick(t);
            case "put" -> Services.put(t);
            case "fill" -> Services.fill(t);
            case "drain" -> Services.drain(t);
            default -> throw new IllegalArgumentException("no work is called " + t.spec.Work());
        };
    }
}
