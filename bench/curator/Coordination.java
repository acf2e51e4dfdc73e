import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.retry.RetryNTimes;

/** Locks, counters, elections and barriers, as in docent_coordination.go. */
final class Coordination {
    private static final int SETTLE_MILLIS = 30;

    private static void locked(Trial t, Trial.Worker w, InterProcessLock lock, int weight, int limit) throws Exception {
        lock.acquire();
        t.section(w, weight, limit);
        lock.release();
    }

    static Trial.Operation mutex(Trial t) {
        var locks = t.eachWorker(c -> new InterProcessMutex(c, t.spec.Path()));
        return w -> locked(t, w, locks.get(w.index), 1, 1);
    }

    static Trial.Operation keyed(Trial t) {
        return w -> locked(t, w, new InterProcessMutex(w.client, t.spec.Path() + "/" + t.fresh()), 1, t.spec.Workers());
    }

    static Trial.Operation readWrite(Trial t) {
        var locks = t.eachWorker(c -> new InterProcessReadWriteLock(c, t.spec.Path()));
        int all = t.spec.Workers();
        return w -> {
            if (t.spec.Count() > 0 && t.serial.incrementAndGet() % t.spec.Count() == 0) {
                locked(t, w, locks.get(w.index).writeLock(), all, all);
            } else {
                locked(t, w, locks.get(w.index).readLock(), 1, all);
            }
        };
    }

    static Trial.Operation semaphore(Trial t) {
        var semaphores = t.eachWorker(c -> new InterProcessSemaphoreV2(c, t.spec.Path(), t.spec.Count()));
        return w -> {
            var lease = semaphores.get(w.index).acquire();
            t.section(w, 1, t.spec.Count());
            lease.close();
        };
    }

    static Trial.Operation counter(Trial t) {
        var counters = t.each(c -> new DistributedAtomicLong(c, t.spec.Path(), new RetryNTimes(0, 0)));
        return w -> {
            while (!counters.get(w.seat).increment().succeeded()) {
                // Trying again at once leaves the node idle least.
            }
        };
    }

    static Trial.Operation term(Trial t) {
        return w -> {
            try (var latch = new LeaderLatch(w.client, t.spec.Path(), t.fresh())) {
                latch.start();
                latch.await();
                t.section(w, 1, 1);
            }
        };
    }

    static Trial.Operation failover(Trial t) {
        var path = t.spec.Path();
        return w -> {
            // A latch resigns in the background, so the last one may still be there.
            Trial.until(() -> w.client.checkExists().forPath(path).getNumChildren() == 0);
            try (var old = Trial.connect(t.spec.Servers().get(0)); var successor = new LeaderLatch(w.client, path, "new")) {
                var leader = new LeaderLatch(old, path, "old");
                leader.start();
                leader.await();
                successor.start();
                Trial.until(() -> old.checkExists().forPath(path).getNumChildren() == 2);
                Thread.sleep(SETTLE_MILLIS);
                Trial.expect("leaders", successor.hasLeadership() ? 2 : 1, 1);

                var closedAt = new AtomicLong();
                var closed = t.inBackground(() -> {
                    closedAt.set(System.nanoTime());
                    old.close();
                });
                successor.await();
                w.began = closedAt.get();
                w.end();
                closed.get();
            }
        };
    }

    static Trial.Operation barrier(Trial t) {
        var path = t.spec.Path() + "/gate";
        var gate = new DistributedBarrier(t.clients.get(0), path);
        return w -> {
            gate.setBarrier();
            var started = new Semaphore(0);
            var passed = new Semaphore(0);
            for (int i = 0; i < t.spec.Count(); i++) {
                // Waiters that shared one would take turns to ask the server.
                var own = new DistributedBarrier(t.clients.get(i % t.clients.size()), path);
                t.inBackground(() -> {
                    started.release();
                    own.waitOnBarrier();
                    passed.release();
                });
            }
            Trial.receive(started, t.spec.Count());
            Thread.sleep(SETTLE_MILLIS);
            Trial.expect("waiters past a barrier that was set", passed.availablePermits(), 0);
            w.begin();
            gate.removeBarrier();
            Trial.receive(passed, t.spec.Count());
        };
    }

    static Trial.Operation doubleBarrier(Trial t) {
        var came = new AtomicLong();
        var went = new AtomicLong();
        int all = t.spec.Workers();
        return w -> {
            var barrier = new DistributedDoubleBarrier(w.client, t.spec.Path(), all);
            came.incrementAndGet();
            barrier.enter();
            Trial.expect("members on entering", came.get(), all);
            went.incrementAndGet();
            barrier.leave();
            Trial.expect("members on leaving", went.get(), all);
        };
    }
}
