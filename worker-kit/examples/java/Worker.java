import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.*;
import javax.net.ssl.SSLContext;

/**
 * A Belfry worker on RabbitMQ's Java client and Gson, following docs/protocol.md. Replace {@link #handle} with your work.
 *
 * <pre>BELFRY_AMQP=amqp://user:password@host:5672/vhost java -cp JARS Worker.java JOB [QUEUE]</pre>
 *
 * It exits if it loses the broker, so run it under something that restarts it.
 */
public class Worker {
  /** A failure that another attempt cannot cure. */
  static class Permanent extends Exception {
    Permanent(String message) { super(message); }
  }

  /** Does the work, and returns the run's output. An exception fails the attempt. */
  static Object handle(JsonObject task) throws Exception {
    JsonObject payload = task.getAsJsonObject("payload");
    if (payload == null || !payload.has("name")) throw new Permanent("the payload has no name");
    Thread.sleep(1000 * number(payload, "seconds"));
    if (number(task, "attempt") <= number(payload, "failures")) throw new IOException("not this time");
    return Map.of("greeting", "Hello, " + payload.get("name").getAsString());
  }

  static final long BEAT_SECONDS = 5, DELAY_UNIT_MS = 250, MAX_DELAY_MS = ((1 << 15) - 1) * DELAY_UNIT_MS;
  static final Gson JSON = new GsonBuilder().serializeNulls().create();

  final String id = "java-" + UUID.randomUUID().toString().substring(24), startedAt = now(), job, queue;
  final Channel channel;
  // The handler has its own thread, so that the main one can keep reporting.
  final ExecutorService thread = Executors.newSingleThreadExecutor();
  long beatAt = System.nanoTime() - TimeUnit.SECONDS.toNanos(BEAT_SECONDS);
  volatile boolean returned;

  Worker(String url, String job, String queue) throws Exception {
    this.job = job;
    this.queue = queue;
    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(url);
    // Left to itself, the client would trust any certificate.
    if (factory.isSSL()) factory.useSslProtocol(SSLContext.getDefault());
    factory.setAutomaticRecoveryEnabled(false);
    channel = factory.newConnection().createChannel();
    channel.confirmSelect();
    channel.addReturnListener(message -> returned = true);
    channel.basicQos(1);
  }

  void run() throws Exception {
    BlockingQueue<Delivery> inbox = new LinkedBlockingQueue<>();
    channel.basicConsume("belfry.queue." + queue, false, (tag, delivery) -> inbox.add(delivery), tag -> channel.abort());
    while (true) {
      beat(List.of());
      Delivery delivery = inbox.poll(1, TimeUnit.SECONDS);
      if (delivery == null) continue;
      process(delivery.getBody(), delivery.getProperties().getMessageId());
      channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
    }
  }

  void process(byte[] body, String messageId) throws Exception {
    JsonObject task;
    long attempts;
    Map<String, Object> report = new HashMap<>();
    try {
      task = JSON.fromJson(new String(body, UTF_8), JsonObject.class);
      report.put("run_id", task.get("run_id").getAsString());
      for (String key : List.of("part", "epoch", "hop", "attempt")) report.put(key, number(task, key));
      attempts = number(task.getAsJsonObject("retry"), "attempts");
    } catch (RuntimeException error) {
      bury(body, messageId, "the task does not decode: " + error);
      return;
    }
    try {
      Object output = attempt(task, report);
      report.put("state", "succeeded");
      report.put("output", output);
    } catch (ExecutionException failure) {
      String reason = String.format("%.1000s", failure.getCause());
      long attempt = number(task, "attempt");
      if (failure.getCause() instanceof Permanent || attempt >= attempts) {
        bury(body, messageId, reason);
        report.putAll(Map.of("state", "failed", "error", reason));
      } else {
        report.putAll(Map.of("state", "retrying", "error", reason, "next_attempt", attempt + 1, "delay_ms", retry(task, messageId)));
      }
    }
    report.put("finished_at", now());
    if (!task.has("no_results")) tell(Map.of("reports", List.of(report)));
  }

  Object attempt(JsonObject task, Map<String, Object> report) throws Exception {
    Thread.sleep(number(task, "hold_ms"));
    task.remove("hold_ms");
    report.putAll(Map.of("state", "running", "started_at", now()));
    List<Object> running = task.has("no_results") ? List.of() : List.of(report);
    tell(Map.of("reports", running));
    Future<Object> outcome = thread.submit(() -> {
      if (number(task, "schema") != 1 || !task.get("job").getAsString().equals(job)) {
        throw new Permanent("this worker takes only schema 1 tasks of " + job);
      }
      return JSON.toJsonTree(handle(task));
    });
    while (true) {
      try {
        return outcome.get(1, TimeUnit.SECONDS);
      } catch (TimeoutException stillRunning) {
        beat(running);
      }
    }
  }

  /** Sends the task round again, and returns the delay in milliseconds. */
  long retry(JsonObject task, String messageId) throws Exception {
    JsonObject policy = task.getAsJsonObject("retry");
    long attempt = number(task, "attempt"), longest = Math.min(number(policy, "max_backoff_ms"), MAX_DELAY_MS);
    long delay = (long) Math.min(number(policy, "backoff_ms") * Math.pow(2, attempt - 1), longest);
    String digits = Long.toBinaryString(1 << 15 | (delay + DELAY_UNIT_MS - 1) / DELAY_UNIT_MS).substring(1);
    task.addProperty("hop", number(task, "hop") + 1);
    task.addProperty("attempt", attempt + 1);
    publish("belfry.retry", String.join(".", digits.split("")) + "." + queue, task.toString().getBytes(UTF_8), messageId, null);
    return delay;
  }

  void bury(byte[] body, String messageId, String reason) throws Exception {
    String name = "belfry.dead." + queue;
    channel.queueDeclare(name, true, false, false, Map.of("x-queue-type", "quorum", "x-delivery-limit", 2_000_000_000L));
    channel.exchangeDeclare(name, "fanout", true);
    channel.queueBind(name, name, "");
    publish(name, "", body, messageId, Map.of("belfry-error", reason));
  }

  /** Says every few seconds that the worker is alive, and renews the lease of its task. */
  void beat(List<Object> running) throws Exception {
    if (System.nanoTime() - beatAt < TimeUnit.SECONDS.toNanos(BEAT_SECONDS)) return;
    beatAt = System.nanoTime();
    tell(Map.of("reports", running, "heartbeat", Map.of(
        "host", InetAddress.getLocalHost().getHostName(), "pid", ProcessHandle.current().pid(), "sent_at", now(), "started_at", startedAt,
        "queues", List.of(Map.of("name", queue, "jobs", List.of(job), "concurrency", 1)), "running", running.size())));
  }

  void tell(Map<String, Object> news) throws Exception {
    Map<String, Object> results = new HashMap<>(news);
    results.putAll(Map.of("schema", 1, "worker", id));
    publish("belfry.results", "", JSON.toJson(results).getBytes(UTF_8), null, null);
  }

  /** Returns once the broker has confirmed the message. */
  void publish(String exchange, String key, byte[] body, String messageId, Map<String, Object> headers) throws Exception {
    var properties = new AMQP.BasicProperties.Builder().contentType("application/json").deliveryMode(2).messageId(messageId).headers(headers);
    channel.basicPublish(exchange, key, true, properties.build(), body);
    channel.waitForConfirmsOrDie();
    if (returned) throw new IOException("no queue took a message to " + exchange);
  }

  /** Reads a field that is left out when it is zero. */
  static long number(JsonObject object, String key) { return object.has(key) ? object.get(key).getAsLong() : 0; }

  static String now() { return Instant.now().toString(); }

  public static void main(String[] args) {
    try {
      if (args.length < 1 || args.length > 2 || System.getenv("BELFRY_AMQP") == null) {
        throw new IllegalArgumentException("set BELFRY_AMQP, and pass JOB [QUEUE]");
      }
      new Worker(System.getenv("BELFRY_AMQP"), args[0], args[args.length - 1]).run();
    } catch (java.net.URISyntaxException wrong) {
      System.err.println("BELFRY_AMQP is not a URL"); // The exception would repeat the password.
    } catch (Exception error) {
      error.printStackTrace();
    }
    System.exit(1);
  }
}
