package schemas

import (
	"fmt"
	"regexp"
	"strings"
)

// Names that every job shares.
const (
	// ResultsExchange and ResultsQueue carry Results to the nodes.
	ResultsExchange = "belfry.results"
	ResultsQueue    = "belfry.results"
	// LogsExchange and LogsQueue carry Logs, apart from results so that a flood delays none.
	LogsExchange = "belfry.logs"
	LogsQueue    = "belfry.logs"
	// ControlExchange carries Control to workers, by QueueKey or WorkerKey.
	ControlExchange = "belfry.control"
	// RetryExchange takes a task under a RetryKey and gives it back to its
	// queue, through ReturnExchange, once the delay has passed.
	RetryExchange  = "belfry.retry"
	ReturnExchange = "belfry.return"
	// DatabaseExchange marks a virtual host as serving one database.
	DatabaseExchange = "belfry.database"
)

// Headers on tasks.
const (
	// QueueHeader picks the work queue among a job exchange's bindings.
	QueueHeader = "belfry-queue"
	// ErrorHeader says why a task was dead-lettered.
	ErrorHeader = "belfry-error"
)

// JobExchange receives every task of a job.
func JobExchange(job string) string { return "belfry.job." + job }

// WorkQueue is where workers take tasks from.
func WorkQueue(queue string) string { return "belfry.queue." + queue }

// OwnQueue is the share of a queue that is for one worker alone, as broadcast and
// single routing need. It stands wherever a queue's name does, except that its
// dead letters and cancels go by the name of the whole queue.
func OwnQueue(queue, worker string) string { return queue + "@" + worker }

// SplitQueue undoes OwnQueue. The worker is empty for any other queue.
func SplitQueue(name string) (queue, worker string) {
	queue, worker, _ = strings.Cut(name, "@")
	return queue, worker
}

// DeadQueue keeps a queue's failed tasks. The exchange that feeds it has the same name.
func DeadQueue(queue string) string { return "belfry.dead." + queue }

// QueueKey addresses every worker of a queue.
func QueueKey(queue string) string { return "queue." + queue }

// WorkerKey addresses one worker.
func WorkerKey(id string) string { return "worker." + id }

// MaxName is the longest name of a job, queue, trigger or calendar.
const MaxName = 100

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// CheckName refuses a name that would be unsafe in a routing key, URL or shell.
func CheckName(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("a name is required")
	case len(name) > MaxName:
		return fmt.Errorf("the name is %d bytes long; the limit is %d", len(name), MaxName)
	case !validName.MatchString(name):
		return fmt.Errorf("%q is not a valid name: use lower-case letters, digits, '.', '_' and '-', and start with a letter or digit", name)
	}
	return nil
}
