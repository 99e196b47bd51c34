package job

import (
	"time"

	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

const (
	// ForecastMinutes is how far a forecast looks ahead.
	ForecastMinutes = 24 * 60
	// forecastSteps bounds the searches for a slot, by cutting the sample short.
	forecastSteps = 50_000
)

// Forecast is how many runs are coming in each minute.
type Forecast struct {
	From    time.Time
	Minutes [ForecastMinutes]Minute
	// Sample is how many triggers the forecast is scaled up from. It is zero if all were counted.
	Sample int
}

// Minute is one minute of a forecast.
type Minute struct {
	Runs float64
	// Job has the largest group of like triggers in the minute.
	Job     string
	largest float64
}

type share struct {
	minute int
	runs   float64
}

// NewForecast counts the coming slots of the triggers whose job is among jobs.
// The triggers come in order of id: all there are if whole, or else the first few.
func NewForecast(triggers []*Trigger, whole bool, jobs map[int64]*Job, now time.Time) *Forecast {
	f := &Forecast{From: now.Truncate(time.Minute).Add(time.Minute)}
	type group struct {
		job  *Job
		spec string
	}
	var groups []group
	sizes, days := map[group]float64{}, map[string][]share{}
	read, steps := 0, 0
	for ; read < len(triggers) && steps < forecastSteps; read++ {
		t := triggers[read]
		j := jobs[t.JobID]
		if j == nil || t.State(j) != TriggerActive || t.Schedule.AfterFinish() {
			continue
		}
		if _, known := days[t.Spec]; !known {
			days[t.Spec] = f.day(t.Schedule)
			steps += len(days[t.Spec])
		}
		g := group{j, t.Spec}
		if sizes[g]++; sizes[g] == 1 {
			groups = append(groups, g)
		}
	}

	scale := 1.0
	switch {
	case whole && read < len(triggers):
		f.Sample, scale = read, float64(len(triggers))/float64(read)
	case !whole && read > 0:
		// Ids are spread evenly, so the last one read tells what part of all triggers these are.
		f.Sample, scale = read, float64(1<<numberBits)/float64(triggers[read-1].ID)
	}
	for _, g := range groups {
		weight := sizes[g] * scale
		for _, s := range days[g.spec] {
			m, runs := &f.Minutes[s.minute], s.runs*weight
			if m.Runs += runs; runs > m.largest {
				m.Job, m.largest = g.job.Name, runs
			}
		}
	}
	return f
}

// day lists the minutes in which one schedule starts runs, spread over its jitter.
func (f *Forecast) day(s *schedule.Schedule) (shares []share) {
	jitter, _ := schedule.ParseDuration(s.Definition().Jitter) // It compiled, or is empty.
	var runs [ForecastMinutes]float64
	for minute := 0; minute < ForecastMinutes; minute++ {
		slot, found := s.Next(f.At(minute).Add(-time.Second))
		if minute = int(slot.Sub(f.From) / time.Minute); !found || minute >= ForecastMinutes {
			break
		}
		later, _ := s.Span(slot, f.At(minute+1).Add(-time.Second))
		spread := 1
		if following, found := s.Next(slot); found && jitter > time.Minute {
			spread = max(int(min(jitter, following.Sub(slot))/time.Minute), 1)
		}
		for m := minute; m < min(minute+spread, ForecastMinutes); m++ {
			runs[m] += float64(1+later) / float64(spread)
		}
	}
	for minute, n := range runs {
		if n > 0 {
			shares = append(shares, share{minute, n})
		}
	}
	return shares
}

// At is when a minute of the forecast begins.
func (f *Forecast) At(minute int) time.Time { return f.From.Add(time.Duration(minute) * time.Minute) }
