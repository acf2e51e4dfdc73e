import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.ExponentialBackoffRetry;

/** One trial, timed as goTrial in trial.go times it. */
final class Trial {
    static final int TIMEOUT_SECONDS = 60;

    interface Operation {
        void run(Worker w) throws Exception;
    }

    interface Action {
        void run() throws Exception;
    }

    record Sample(long Elapsed, long[] Waits, int[] Done) {}

    final Spec spec;
    final List<CuratorFramework> clients = new ArrayList<>();
    final AtomicLong serial = new AtomicLong();

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Deque<AutoCloseable> closers = new ArrayDeque<>();
    private final AtomicLong inside = new AtomicLong();
    private final Operation operation;

    Trial(Spec spec) throws Exception {
        this.spec = spec;
        try {
            for (int i = 0; i < spec.Clients(); i++) {
                clients.add(connect(spec.Servers().get(i % spec.Servers().size())));
            }
            operation = Works.ready(this);
        } catch (Exception e) {
            close();
            throw e;
        }
    }

    static CuratorFramework connect(String server) throws Exception {
        var client = CuratorFrameworkFactory.builder()
                .connectString(server)
                .sessionTimeoutMs(30_000)
                .retryPolicy(new ExponentialBackoffRetry(10, 10))
                .ensembleTracker(false) // It would lead the client round the proxy.
                .build();
        client.start();
        inTime(client.blockUntilConnected(TIMEOUT_SECONDS, TimeUnit.SECONDS));
        return client;
    }

    /** Has close() close this, before whatever was added earlier. */
    void after(AutoCloseable closer) {
        closers.push(closer);
    }

    /** A name that the trial has not used. */
    String fresh() {
        return "k" + serial.incrementAndGet();
    }

    /** One value for each client, as a service would keep it. */
    <T> List<T> each(Function<CuratorFramework, T> build) {
        return clients.stream().map(build).toList();
    }

    /** One value for each thread. Threads that share a lock object all wake at each release, which is far slower. */
    <T> List<T> eachWorker(Function<CuratorFramework, T> build) {
        return IntStream.range(0, spec.Workers()).mapToObj(i -> build.apply(clients.get(spec.seat(i)))).toList();
    }

    Future<?> inBackground(Action action) {
        return threads.submit(() -> {
            action.run();
            return null;
        });
    }

    /** The work under a lock. It fails if those inside weigh over the limit. */
    void section(Worker w, int weight, int limit) throws InterruptedException {
        w.end();
        if (inside.addAndGet(weight) > limit) {
            throw new IllegalStateException("the lock let in too many");
        }
        TimeUnit.NANOSECONDS.sleep(spec.Hold());
        inside.addAndGet(-weight);
    }

    Sample run(long nanos) throws Exception {
        var workers = new ArrayList<Worker>();
        var results = new ExecutorCompletionService<Void>(threads);
        var ready = new CountDownLatch(spec.Workers());
        var go = new CountDownLatch(1);
        for (int i = 0; i < spec.Workers(); i++) {
            var w = new Worker(i);
            workers.add(w);
            results.submit(() -> {
                ready.countDown();
                go.await();
                TimeUnit.NANOSECONDS.sleep(w.seat * spec.Stagger());
                w.repeat();
                return null;
            });
        }
        ready.await(); // Starting threads is not Curator's cost.
        long start = System.nanoTime();
        workers.forEach(w -> w.deadline = start + nanos);
        go.countDown();
        for (int i = 0; i < workers.size(); i++) {
            var result = results.poll(nanos + TimeUnit.SECONDS.toNanos(TIMEOUT_SECONDS), TimeUnit.NANOSECONDS);
            inTime(result != null);
            result.get();
        }
        long elapsed = System.nanoTime() - start;

        var done = new int[clients.size()];
        workers.forEach(w -> done[w.seat] += w.count);
        var waits = workers.stream().flatMapToLong(w -> Arrays.stream(w.waits, 0, w.count));
        return new Sample(elapsed, waits.toArray(), done);
    }

    void close() throws Exception {
        try {
            for (var closer : closers) {
                closer.close();
            }
        } finally {
            // Each takes a tenth of a second.
            for (var closed : each(client -> inBackground(client::close))) {
                closed.get();
            }
            threads.shutdownNow();
        }
    }

    static void expect(String what, long got, long want) {
        if (got != want) {
            throw new IllegalStateException(what + ": got " + got + ", want " + want);
        }
    }

    static void inTime(boolean ok) throws TimeoutException {
        if (!ok) {
            throw new TimeoutException("nothing happened for " + TIMEOUT_SECONDS + " s");
        }
    }

    static void receive(Semaphore signals, int n) throws Exception {
        inTime(signals.tryAcquire(n, TIMEOUT_SECONDS, TimeUnit.SECONDS));
    }

    /** Waits for a condition, outside the timed part of a trial. */
    static void until(Callable<Boolean> met) throws Exception {
        for (int millis = 0; !met.call(); millis++) {
            inTime(millis < TIMEOUT_SECONDS * 1000);
            Thread.sleep(1);
        }
    }

    /** One thread. An operation's wait is all of it, unless it calls begin or end. */
    final class Worker {
        final int index;
        final int seat;
        final CuratorFramework client;
        long began;
        private long deadline;
        private long[] waits = new long[64];
        private int count;

        private Worker(int index) {
            this.index = index;
            seat = spec.seat(index);
            client = clients.get(seat);
        }

        void begin() {
            began = System.nanoTime();
        }

        void end() {
            long now = System.nanoTime();
            if (count == waits.length) {
                waits = Arrays.copyOf(waits, 2 * count);
            }
            waits[count++] = now - began;
        }

        private void repeat() throws Exception {
            while (true) {
                int before = count;
                begin();
                operation.run(this);
                if (count == before) {
                    end();
                }
                if (System.nanoTime() - deadline >= 0) {
                    return;
                }
                TimeUnit.NANOSECONDS.sleep(spec.Pause());
            }
        }
    }
}
