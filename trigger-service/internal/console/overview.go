package console

import (
	"cmp"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/service"
)

var spans = map[string]time.Duration{"6h": 6 * time.Hour, "24h": 24 * time.Hour}

func (v *visit) overview() error {
	if !v.can.ReadJobs {
		return v.redirect("/triggers")
	}
	overview, err := v.caller.Overview(v.ctx)
	if err != nil {
		return err
	}
	activity, err := v.caller.Activity(v.ctx, "", cmp.Or(spans[v.query("span")], time.Hour))
	if err != nil {
		return err
	}
	return v.show(v.overviewPage(overview, activity))
}

// worry is one kind of thing that needs attention.
type worry struct {
	title, tone, calm string
	concerns          []service.Concern
	detail            func(service.Concern) (words, url string)
}

// concernsShown is how many jobs each worry names.
func (v *visit) concernsShown() int {
	if v.query("more") != "" {
		return 200
	}
	return 4
}

func (v *visit) worries(o service.Overview) []worry {
	return []worry{
		{"Failing", "bad", "No job's latest run has failed.", o.Failing, func(c service.Concern) (string, string) {
			return number(c.Count) + " failed", jobURL(c.Job)
		}},
		{"Late", "warn", "Nothing has waited over a minute.", o.Late, func(c service.Concern) (string, string) {
			return "by " + roughly(v.now.Sub(c.Since)), jobURL(c.Job)
		}},
		{"No worker", "warn", "Every active job has a worker.", o.NoWorker, func(c service.Concern) (string, string) {
			return "", jobURL(c.Job)
		}},
		{"Dead letters", "bad", "None awaits a decision.", o.WithDead, func(c service.Concern) (string, string) {
			return number(c.Count), link("/dead-letters", "job", c.Job)
		}},
	}
}
