import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Many real consumers and producers in one JVM, driven by src/clients.rs.
 *
 * <p>A command is one line of tab-separated fields: a verb, the name of a client, and arguments. Its answer is one
 * line, "ok" or "error" and then a tab and a value.
 */
public final class Clients {
    private final String bootstrap;
    private final Map<String, Worker> workers = new HashMap<>();
    private KafkaProducer<byte[], byte[]> producer;

    private Clients(String bootstrap) {
        this.bootstrap = bootstrap;
    }

    public static void main(String[] args) throws Exception {
        var clients = new Clients(args[0]);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            var fields = Arrays.asList(line.split("\t"));
            try {
                String value = clients.obey(fields.get(0), fields.get(1), fields.subList(2, fields.size()));
                System.out.println("ok\t" + value);
            } catch (Exception failure) {
                System.out.println("error\t" + (failure + ", from " + failure.getCause()).replace('\n', ' '));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    private String obey(String verb, String name, List<String> args) throws Exception {
        Worker worker = workers.get(name);
        if (worker != null) {
            worker.rethrow();
        }
        switch (verb) {
            case "consume" -> start(name, new Reader(bootstrap, args));
            case "produce" -> start(name, new Writer(producer(), args));
            case "pace" -> worker.nanosPerRecord = Long.parseLong(args.get(0));
            case "block" -> worker.block();
            case "unblock" -> worker.blocked = false;
            case "pause" -> ((Reader) worker).paused.add(partition(args));
            case "resume" -> ((Reader) worker).paused.remove(partition(args));
            case "stop" -> worker.finish();
            case "count" -> {
                return Long.toString(worker.count);
            }
            case "assignment" -> {
                var owned = ((Reader) worker).owned.stream().map(each -> each.topic() + ":" + each.partition());
                return String.join(",", owned.toList());
            }
            default -> throw new IllegalArgumentException("no command " + verb);
        }
        return "";
    }

    private void start(String name, Worker worker) {
        workers.put(name, worker);
        worker.start();
    }

    private KafkaProducer<byte[], byte[]> producer() {
        if (producer == null) {
            // Lingering batches the records of all writers, which spares the broker on a small machine.
            Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "linger.ms", "50");
            producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
        }
        return producer;
    }

    private static TopicPartition partition(List<String> args) {
        return new TopicPartition(args.get(0), Integer.parseInt(args.get(1)));
    }

    /** A thread that handles records at a pace. Its failure is the answer to the next command about it. */
    private abstract static class Worker extends Thread {
        private static final long NAP_NANOS = 20_000_000;

        volatile long nanosPerRecord;
        volatile long count;
        volatile boolean blocked;
        volatile boolean held;
        volatile boolean stopping;
        volatile Exception failure;

        abstract void work();

        @Override
        public void run() {
            try {
                work();
            } catch (Exception thrown) {
                failure = thrown;
            }
        }

        /** Waits out one record's time since {@code start}, and any block. A change of pace takes effect at once. */
        void spendRecordTime(long start) {
            while (!stopping) {
                waitWhileBlocked();
                long left = nanosPerRecord - (System.nanoTime() - start);
                if (left <= 0) {
                    return;
                }
                LockSupport.parkNanos(Math.min(left, NAP_NANOS));
            }
        }

        void waitWhileBlocked() {
            while (blocked && !stopping) {
                held = true;
                LockSupport.parkNanos(NAP_NANOS);
            }
            held = false;
        }

        /** Returns once the thread hangs, so that no poll still under way can take a later record. */
        void block() throws InterruptedException {
            blocked = true;
            while (!held && isAlive()) {
                join(5);
            }
        }

        void finish() throws Exception {
            stopping = true;
            join();
            rethrow();
        }

        void rethrow() throws Exception {
            if (failure != null) {
                throw failure;
            }
        }
    }

    /** Arguments: "subscribe" or "assign", topics joined by commas, nanoseconds per record, then key=value. */
    private static final class Reader extends Worker {
        final Set<TopicPartition> paused = ConcurrentHashMap.newKeySet();
        volatile Set<TopicPartition> owned = Set.of();
        private final KafkaConsumer<byte[], byte[]> consumer;

        Reader(String bootstrap, List<String> args) {
            var config = new HashMap<String, Object>(Map.of("bootstrap.servers", bootstrap));
            for (String property : args.subList(3, args.size())) {
                String[] pair = property.split("=", 2);
                config.put(pair[0], pair[1]);
            }
            nanosPerRecord = Long.parseLong(args.get(2));
            consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
            var topics = List.of(args.get(1).split(","));
            if (args.get(0).equals("subscribe")) {
                consumer.subscribe(topics);
            } else {
                var all = topics.stream().flatMap(topic -> consumer.partitionsFor(topic).stream());
                consumer.assign(all.map(info -> new TopicPartition(info.topic(), info.partition())).toList());
            }
        }

        @Override
        void work() {
            try (consumer) {
                while (!stopping) {
                    applyPauses();
                    var records = consumer.poll(Duration.ofMillis(100));
                    owned = Set.copyOf(consumer.assignment());
                    for (int left = records.count(); left > 0; left--) {
                        spendRecordTime(System.nanoTime());
                        count++;
                    }
                    waitWhileBlocked();
                }
            }
        }

        /** Done before every poll, because a rebalance makes the client forget what was paused. */
        private void applyPauses() {
            var assignment = consumer.assignment();
            consumer.pause(assignment.stream().filter(paused::contains).toList());
            consumer.resume(consumer.paused().stream().filter(each -> !paused.contains(each)).toList());
        }
    }

    /** Arguments: a topic, a partition or "all" to take them in turn, and nanoseconds per record. */
    private static final class Writer extends Worker {
        private static final long LONGEST_CATCH_UP_NANOS = 1_000_000_000;

        private final KafkaProducer<byte[], byte[]> producer;
        private final String topic;
        private final List<Integer> partitions = new ArrayList<>();

        Writer(KafkaProducer<byte[], byte[]> producer, List<String> args) {
            this.producer = producer;
            topic = args.get(0);
            if (args.get(1).equals("all")) {
                producer.partitionsFor(topic).forEach(info -> partitions.add(info.partition()));
            } else {
                partitions.add(Integer.parseInt(args.get(1)));
            }
            nanosPerRecord = Long.parseLong(args.get(2));
        }

        @Override
        void work() {
            // Each record is timed from when the last was due, so oversleeping does not lower the rate.
            for (long due = System.nanoTime(); !stopping; count++) {
                int partition = partitions.get((int) (count % partitions.size()));
                producer.send(new ProducerRecord<>(topic, partition, null, new byte[16]), (sent, thrown) -> {
                    if (thrown != null) {
                        failure = thrown;
                    }
                });
                spendRecordTime(due);
                long now = System.nanoTime();
                due = Math.max(Math.min(due + nanosPerRecord, now), now - LONGEST_CATCH_UP_NANOS);
            }
            producer.flush();
        }
    }
}
