package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

const quartzName = "Quartz"

func (b *bench) classPath() string {
	path := []string{b.dir}
	for _, jar := range []string{"quartz2", "mariadb-java-client", "HikariCP", "amqp-client", "slf4j-api", "slf4j-simple"} {
		path = append(path, "/usr/share/java/"+jar+".jar")
	}
	return strings.Join(path, ":")
}

func (b *bench) prepareQuartz(ctx context.Context) error {
	if err := b.need(ctx, "default-jdk-headless", "libquartz2-java", "libmariadb-java", "libhikaricp-java", "librabbitmq-client-java", "libslf4j-java"); err != nil {
		return err
	}
	return complete(exec.CommandContext(ctx, "javac", "-cp", b.classPath(), "-d", b.dir, b.source("peers/quartz/QuartzPeer.java")))
}

func (b *bench) withQuartz(ctx context.Context, fn func(*rival) error) error {
	return b.withBareQueue(ctx, func(q bareQueue) error {
		var blank time.Time
		task := strings.ReplaceAll(string(wire.MustMarshal(bareTask(blank))), blank.Format(time.RFC3339), "%s")
		cmd := exec.Command("java", "-cp", b.classPath(), "-Xms512m", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
			"QuartzPeer", schemas.WorkQueue(bareName), task)
		cmd.Env = append(os.Environ(), "BELFRY_DB="+q.site.DB, "BELFRY_AMQP="+q.site.AMQP)
		quartz, err := startNoter(cmd)
		if err != nil {
			return err
		}
		defer quartz.Kill()
		return fn(&rival{scheduler: quartz, handlers: q.consumer})
	})
}
