package resource

import "github.com/belfry/belfry/schemas"

// Parts sums up the parts of a run.
type Parts struct {
	Kind   string                `json:"kind" enum:"shards,broadcast,map-reduce"`
	Total  int                   `json:"total" doc:"With the reduce, if there is one."`
	States map[schemas.State]int `json:"states,omitempty" doc:"The parts made so far, by state. Not in lists."`
}

// PartQuery picks parts of a run to list, in order.
type PartQuery struct {
	Paging
	State string `query:"state" doc:"States separated by commas. The word live stands for all the live ones."`
}

// FlowStep is one job of a flow. Steps are listed with parents before their dependents.
type FlowStep struct {
	Job   string   `json:"job"`
	After []string `json:"after,omitempty" doc:"As in the job's definition. Absent for the first step."`
	Run   *Run     `json:"run,omitempty" doc:"Absent while the step still awaits its parents."`
}

// Progress is how far a handler says that it has got.
type Progress = schemas.Progress

// Log is a stretch of the log of a run and its parts.
type Log struct {
	Lines []LogLine `json:"lines"`
	Next  string    `json:"next" doc:"Pass this as cursor to get the lines that follow, now or later."`
	More  bool      `json:"more" doc:"More lines are stored already."`
	Live  bool      `json:"live" doc:"The run is live, or ended so lately that lines may still be on their way."`
}

// LogLine is one line of a run's log.
type LogLine struct {
	schemas.LogLine
	Part    int `json:"part,omitempty"`
	Attempt int `json:"attempt"`
}
