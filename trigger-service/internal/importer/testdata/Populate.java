import static org.quartz.CalendarIntervalScheduleBuilder.calendarIntervalSchedule;
import static org.quartz.CronScheduleBuilder.cronSchedule;
import static org.quartz.DailyTimeIntervalScheduleBuilder.dailyTimeIntervalSchedule;
import static org.quartz.SimpleScheduleBuilder.simpleSchedule;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Instant;
import java.util.*;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.impl.calendar.HolidayCalendar;
import org.quartz.utils.ConnectionProvider;
import org.quartz.utils.DBConnectionManager;

/**
 * Has Quartz make and fill its tables, and prints each trigger's name and fire times as Quartz works them out.
 * The arguments are a JDBC URL, a user and a password.
 */
public class Populate {
  public static class Plain implements Job {
    public void execute(JobExecutionContext context) {}
  }

  @DisallowConcurrentExecution
  @PersistJobDataAfterExecution
  public static class Stateful extends Plain {}

  static final int FIRES = 400;
  // Quartz itself gives up a hundred years from today.
  static final String START = "2090-03-01T08:15:00Z", HORIZON = "2125-01-01T00:00:00Z";
  static final TimeZone BERLIN = TimeZone.getTimeZone("Europe/Berlin");
  static Scheduler scheduler;

  public static void main(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
    ConnectionProvider database = new ConnectionProvider() {
      public Connection getConnection() throws SQLException { return DriverManager.getConnection(args[0], args[1], args[2]); }
      public void initialize() {}
      public void shutdown() {}
    };
    DBConnectionManager.getInstance().addConnectionProvider("db", database);
    String tables = new String(Job.class.getResourceAsStream("impl/jdbcjobstore/tables_mysql_innodb.sql").readAllBytes());
    try (Connection connection = database.getConnection()) {
      for (String statement : tables.replaceAll("(?m)^#.*", "").split(";")) {
        if (!statement.isBlank()) connection.createStatement().execute(statement);
      }
    }
    scheduler = scheduler("Times", false);
    times();
    scheduler = scheduler("Serialised", false);
    serialised();
    scheduler = scheduler("Properties", true);
    properties();
    System.exit(0);
  }

  static Scheduler scheduler(String name, boolean useProperties) throws Exception {
    Properties settings = new Properties();
    settings.putAll(Map.of(
        "org.quartz.scheduler.instanceName", name,
        "org.quartz.threadPool.threadCount", "1",
        "org.quartz.jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX",
        "org.quartz.jobStore.dataSource", "db",
        "org.quartz.jobStore.useProperties", String.valueOf(useProperties)));
    return new StdSchedulerFactory(settings).getScheduler();
  }

  static void times() throws Exception {
    String[] expressions = {
      "0 0 12 * * ?", "0 15 10 ? * 2-6", "0 15 10 ? * MON,wed", "0 15 10 L * ?", "0 15 10 L-2 * ?", "0 0 9 15W * ?", "0 0 9 1W * ?", "0 0 9 LW * ?",
      "0 15 10 ? * 6L", "0 15 10 ? * 6#3", "0 0 8 ? * 1#5", "0 0 12 1/5 * ?", "0 0 12 */7 * ?", "10/20 /25 4 1 * ?", "0 0 22-2 ? * FRI-MON",
      "0 11 11 11 11 ? 2090-2095", "0 30 2 * * ?", "0 0/30 * ? 3,10 SUN", "0 0 6 ? * 2/2", "0 0 6 ? * L",
    };
    for (int i = 0; i < expressions.length; i++) add("cron" + i, cronSchedule(expressions[i]).inTimeZone(BERLIN), START, null);
    for (String zone : List.of("GMT+08:00", "GMT-03:00", "GMT+05:30", "CST", "CTT", "PST", "PRC", "UTC")) {
      add("zone" + Math.abs(zone.hashCode()), cronSchedule("0 30 1 * * ?").inTimeZone(TimeZone.getTimeZone(zone)), START, null);
    }
    add("cron-ends", cronSchedule("0 15 * * * ?"), START, "2090-03-01T12:15:00Z");

    add("once", simpleSchedule(), START, null);
    add("forever", simpleSchedule().withIntervalInSeconds(90).repeatForever(), START, null);
    add("counted", simpleSchedule().withIntervalInHours(7).withRepeatCount(4), START, null);
    add("counted-in-millis", simpleSchedule().withIntervalInSeconds(1).withRepeatCount(4), "2090-03-01T08:15:00.250Z", null);
    add("counted-for-ever", simpleSchedule().withIntervalInHours(24).withRepeatCount(Integer.MAX_VALUE), START, null);
    add("simple-ends", simpleSchedule().withIntervalInHours(1).repeatForever(), START, "2090-03-01T12:15:00Z");

    add("hours", calendarIntervalSchedule().withIntervalInHours(5), START, null);
    add("days", calendarIntervalSchedule().withIntervalInDays(3).inTimeZone(BERLIN), START, null);
    add("days-end", calendarIntervalSchedule().withIntervalInDays(1).inTimeZone(BERLIN), START, "2090-03-05T08:15:00Z");
    add("daily-second", calendarIntervalSchedule().withIntervalInDays(1).inTimeZone(BERLIN), "2090-03-01T08:15:17Z", null);
    add("weeks", calendarIntervalSchedule().withIntervalInWeeks(2), START, null);
    add("months", calendarIntervalSchedule().withIntervalInMonths(5).inTimeZone(BERLIN), START, null);
    add("monthly-second", calendarIntervalSchedule().withIntervalInMonths(1).inTimeZone(BERLIN), "2090-03-09T08:15:17Z", null);
    add("years", calendarIntervalSchedule().withIntervalInYears(2).inTimeZone(BERLIN), START, "2120-01-01T00:00:00Z");

    add("office", office().withIntervalInMinutes(30).endingDailyAt(new TimeOfDay(16, 30)).onMondayThroughFriday(), START, null);
    add("office-odd", office().withIntervalInMinutes(72).endingDailyAt(new TimeOfDay(17, 0)).onSaturdayAndSunday(), START, null);
    add("office-seconds", office().withIntervalInSeconds(20).endingDailyAt(new TimeOfDay(9, 1, 59)).onEveryDay(), START, null);
    add("office-ends", office().withIntervalInHours(4).onEveryDay(), START, "2090-03-03T18:00:00Z");
  }

  static DailyTimeIntervalScheduleBuilder office() { return dailyTimeIntervalSchedule().startingDailyAt(new TimeOfDay(9, 0)); }

  static void add(String name, ScheduleBuilder<?> schedule, String start, String end) throws Exception {
    scheduler.scheduleJob(job(name).build(), trigger(name, schedule).startAt(date(start)).endAt(end == null ? null : date(end)).build());
    Trigger stored = scheduler.getTrigger(new TriggerKey(name));
    StringBuilder line = new StringBuilder(name);
    Date fire = stored.getNextFireTime();
    for (int i = 0; i < FIRES && fire != null && fire.before(date(HORIZON)); i++, fire = stored.getFireTimeAfter(fire)) line.append(" ").append(fire.getTime());
    System.out.println(line);
  }

  static void serialised() throws Exception {
    scheduler.scheduleJob(job("with-data").usingJobData("count", 7).build(), trigger("with-data", noon()).build());
    scheduler.scheduleJob(job("trigger-data").build(), trigger("trigger-data", noon()).usingJobData("region", "eu").build());
    scheduler.addCalendar("holidays", new HolidayCalendar(), false, false);
    scheduler.scheduleJob(job("with-calendar").build(), trigger("with-calendar", noon()).modifiedByCalendar("holidays").build());
    scheduler.scheduleJob(job("too-fast").build(), trigger("too-fast", simpleSchedule().withIntervalInMilliseconds(250).repeatForever()).build());
    scheduler.scheduleJob(job("stateful").ofType(Stateful.class).build(), trigger("stateful", noon()).build());
  }

  static void properties() throws Exception {
    JobDetail report = JobBuilder.newJob(Plain.class).withIdentity("日报", "财务").withDescription("每日对账")
        .usingJobData("to whom", " 张 a=b: #1 \"q\" C:\\new\n😀").build();
    scheduler.scheduleJob(report, Set.of(
        trigger("replays", noon().withMisfireHandlingInstructionIgnoreMisfires()).usingJobData("region", "eu").build(),
        trigger("skips", noon().withMisfireHandlingInstructionDoNothing()).build(),
        trigger("smart", noon()).build(),
        trigger("paused", noon()).build(),
        trigger("simple-smart", simpleSchedule().withIntervalInHours(1).repeatForever()).build(),
        trigger("simple-now", simpleSchedule().withIntervalInHours(1).repeatForever().withMisfireHandlingInstructionNowWithExistingCount()).build()), false);
    scheduler.pauseTrigger(new TriggerKey("paused"));
    scheduler.addJob(job("byHand").storeDurably().build(), false);
  }

  static CronScheduleBuilder noon() { return cronSchedule("0 0 12 * * ?"); }

  static JobBuilder job(String name) { return JobBuilder.newJob(Plain.class).withIdentity(name); }

  static TriggerBuilder<?> trigger(String name, ScheduleBuilder<?> schedule) {
    return TriggerBuilder.newTrigger().withIdentity(name).withSchedule(schedule);
  }

  static Date date(String text) { return Date.from(Instant.parse(text)); }
}
