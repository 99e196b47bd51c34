import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Date;
import java.util.HashSet;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobExecutionContext;
import org.quartz.JobExecutionException;
import org.quartz.Scheduler;
import org.quartz.SimpleScheduleBuilder;
import org.quartz.Trigger;
import org.quartz.TriggerBuilder;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.utils.ConnectionProvider;
import org.quartz.utils.DBConnectionManager;

/**
 * Quartz in cluster mode, publishing a confirmed message for each firing. It takes the orders that
 * the benchmark's peers.go describes. Its arguments are the queue, and the task to send with a %s
 * for its time.
 */
public final class QuartzPeer {
  private static final int THREADS = 140;
  private static final int BATCH = 200;
  private static final int CONNECTIONS = 20;

  private static final HikariDataSource database = new HikariDataSource();
  private static final BlockingQueue<Channel> channels = new ArrayBlockingQueue<>(THREADS);
  private static String queue;
  private static String task;
  private static Scheduler scheduler;

  /** Publish is the job. A firing is over only once the broker has confirmed its message. */
  public static final class Publish implements Job {
    private static final AMQP.BasicProperties PERSISTENT =
        new AMQP.BasicProperties.Builder().deliveryMode(2).contentType("application/json").build();

    @Override
    public void execute(JobExecutionContext firing) throws JobExecutionException {
      String body = task.replace("%s", firing.getScheduledFireTime().toInstant().toString());
      try {
        Channel channel = channels.take();
        channel.basicPublish("", queue, true, PERSISTENT, body.getBytes(StandardCharsets.UTF_8));
        channel.waitForConfirmsOrDie();
        channels.put(channel);
      } catch (Exception e) {
        throw new JobExecutionException(e);
      }
    }
  }

  public static void main(String[] args) {
    queue = args[0];
    task = args[1];
    try {
      openDatabase(new URI(System.getenv("BELFRY_DB")));
      openChannels(System.getenv("BELFRY_AMQP"));
      var orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String order; (order = orders.readLine()) != null; ) {
        String[] words = order.split(" ");
        System.out.println(schedule(Integer.parseInt(words[1]), Long.parseLong(words[2])));
      }
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private static void openDatabase(URI url) {
    String[] login = url.getUserInfo().split(":");
    database.setJdbcUrl("jdbc:mariadb://" + url.getHost() + ":" + url.getPort() + url.getPath() + "?allowPublicKeyRetrieval=true");
    database.setUsername(login[0]);
    database.setPassword(login[1]);
    database.setMaximumPoolSize(CONNECTIONS);
    // Otherwise Quartz spends two more round trips on each transaction.
    database.setAutoCommit(false);
    DBConnectionManager.getInstance().addConnectionProvider("pool", new ConnectionProvider() {
      @Override
      public Connection getConnection() throws SQLException {
        return database.getConnection();
      }

      @Override
      public void initialize() {}

      @Override
      public void shutdown() {}
    });
  }

  private static void openChannels(String url) throws Exception {
    var factory = new ConnectionFactory();
    factory.setUri(url);
    var broker = factory.newConnection();
    for (int i = 0; i < THREADS; i++) {
      Channel channel = broker.createChannel();
      channel.confirmSelect();
      channels.put(channel);
    }
  }

  /** Starts afresh with n triggers, and returns when they are first due. */
  private static long schedule(int n, long everyMillis) throws Exception {
    if (scheduler != null) {
      scheduler.shutdown(true);
    }
    execute(tables());
    scheduler = new StdSchedulerFactory(settings()).getScheduler();
    Date farOff = Date.from(Instant.now().plus(1, ChronoUnit.DAYS));
    var repeating = SimpleScheduleBuilder.simpleSchedule().withIntervalInMilliseconds(everyMillis).repeatForever();
    Set<Trigger> triggers = new HashSet<>();
    for (int i = 0; i < n; i++) {
      triggers.add(TriggerBuilder.newTrigger().withIdentity("t" + i).startAt(farOff).withSchedule(repeating).build());
    }
    scheduler.scheduleJob(JobBuilder.newJob(Publish.class).withIdentity("publish").build(), triggers, true);
    // Storing triggers takes long, so their time is chosen only afterwards.
    long first = System.currentTimeMillis() + 1500 + n / 10;
    execute("UPDATE QRTZ_TRIGGERS SET START_TIME = " + first + ", NEXT_FIRE_TIME = " + first, "ANALYZE TABLE QRTZ_TRIGGERS");
    scheduler.start();
    return first;
  }

  private static Properties settings() {
    var settings = new Properties();
    settings.put("org.quartz.scheduler.instanceId", "peer");
    settings.put("org.quartz.scheduler.batchTriggerAcquisitionMaxCount", String.valueOf(BATCH));
    settings.put("org.quartz.threadPool.threadCount", String.valueOf(THREADS));
    settings.put("org.quartz.jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX");
    settings.put("org.quartz.jobStore.dataSource", "pool");
    settings.put("org.quartz.jobStore.isClustered", "true");
    settings.put("org.quartz.jobStore.acquireTriggersWithinLock", "true");
    settings.put("org.quartz.jobStore.useProperties", "true");
    settings.put("org.quartz.jobStore.misfireThreshold", "3600000");
    return settings;
  }

  /** The statements that Quartz ships to drop and make its tables. */
  private static String[] tables() throws Exception {
    try (var script = Scheduler.class.getResourceAsStream("/org/quartz/impl/jdbcjobstore/tables_mysql_innodb.sql")) {
      return new String(script.readAllBytes(), StandardCharsets.UTF_8).replaceAll("(?m)^#.*$", "").strip().split(";");
    }
  }

  private static void execute(String... statements) throws SQLException {
    try (var connection = database.getConnection(); var statement = connection.createStatement()) {
      for (String sql : statements) {
        statement.execute(sql);
      }
      connection.commit();
    }
  }
}
