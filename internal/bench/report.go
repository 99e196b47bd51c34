package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	belfryName = "Belfry"
	brokerName = "RabbitMQ alone"
)

func heading(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

func row(name, format string, args ...any) {
	fmt.Printf("  %-42s %s\n", name, fmt.Sprintf(format, args...))
}

// judge prints a figure beside its target.
func judge(name, figure, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	row(name, "%-36s target %s: %s", figure, target, verdict)
}

func judgeTime(name string, took, limit time.Duration) {
	judge(name, millis(took), "at most "+limit.String(), took <= limit)
}

func judgeMemory(name string, bytes, limit uint64) {
	if bytes == 0 {
		row(name, "not measured: it needs Linux")
		return
	}
	judge(name, megabytes(bytes), "under "+megabytes(limit), bytes < limit)
}

// judgeRate compares a rate with the plain one.
func judgeRate(name, unit string, rate, plain, least float64) {
	judge(name, fmt.Sprintf("%s, %.2f of plain", perSecond(rate, unit), rate/plain), fmt.Sprintf("at least %.2f", least), rate >= least*plain)
}

const megabyte = 1_000_000

func megabytes(bytes uint64) string { return fmt.Sprintf("%d MB", bytes/megabyte) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func commas(n int) string { return humanize.Comma(int64(n)) }

func perSecond(rate float64, unit string) string { return commas(int(rate)) + " " + unit + "/s" }
