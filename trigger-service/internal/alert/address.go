package alert

import (
	"slices"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Sift drops the successes that are no recovery, and keeps failing up to date.
// Each lane fails and recovers by itself, so one trigger's success does not speak for another.
func Sift(incidents []job.Incident, jobs map[int64]*job.Job, failing map[job.Lane]bool) []job.Incident {
	return slices.DeleteFunc(incidents, func(in job.Incident) bool {
		j := jobs[in.Lane.Job]
		switch {
		case j == nil:
			return true
		case in.Occasion == schemas.OnFailed && j.Notify.Wants(schemas.OnRecovered):
			failing[in.Lane] = true
		case in.Occasion == schemas.OnRecovered:
			failed := failing[in.Lane]
			delete(failing, in.Lane)
			return !failed
		}
		return false
	})
}

// Topic is what an item of an alert is about.
type Topic struct {
	Job string
	On  schemas.Occasion
}

// Items has an item for each topic.
type Items map[Topic]schemas.AlertItem

// Address sums up the incidents for each channel that is to hear of them.
func Address(incidents []job.Incident, jobs map[int64]*job.Job) map[string]Items {
	byChannel := map[string]Items{}
	for _, in := range incidents {
		j := jobs[in.Lane.Job]
		for _, channel := range audience(in, j.Notify) {
			if byChannel[channel] == nil {
				byChannel[channel] = Items{}
			}
			byChannel[channel].add(j.Name, in)
		}
	}
	return byChannel
}

func audience(in job.Incident, notify job.Notify) (channels []string) {
	if notify.Wants(in.Occasion) {
		channels = append(channels, notify.Channel)
	}
	if in.Occasion == schemas.OnFailed || in.Overflow {
		channels = append(channels, job.DefaultChannel)
	}
	return slices.Compact(channels)
}

func (items Items) add(jobName string, in job.Incident) {
	topic := Topic{jobName, in.Occasion}
	item, known := items[topic]
	if !known {
		item = schemas.AlertItem{Job: jobName, On: in.Occasion, FirstAt: in.At}
	}
	item.Count += in.Count
	item.LastAt, item.RunID, item.Trigger, item.Reason = in.At, in.RunID, in.Trigger, in.Reason
	items[topic] = item
}

// News reports whether any item is on a topic that the channel has not just been told of.
func (items Items) News(told map[Topic]bool) bool {
	for topic := range items {
		if !told[topic] {
			return true
		}
	}
	return false
}
