package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// difference is one edit as people see it: two JSON documents, either of which may be absent.
// Two things are the same exactly if their documents are.
type difference struct {
	resource.Change
	before, after []byte
}

func calendarDocument(c *store.Calendar) []byte {
	if c == nil {
		return nil
	}
	return wire.MustMarshal(struct {
		definition.Calendar
		Source string `json:"source,omitempty"`
	}{c.Definition, c.Source})
}

func jobDocument(j *job.Job) []byte {
	if j == nil || j.Deleted {
		return nil
	}
	return wire.MustMarshal(struct {
		definition.Job
		Source string `json:"source,omitempty"`
		Reason string `json:"reason,omitempty"`
	}{j.Written(), j.Source, cmp.Or(j.Pause, &job.Pause{}).Reason})
}

func triggerDocument(t *job.Trigger) []byte {
	if t == nil {
		return nil
	}
	return wire.MustMarshal(struct {
		definition.Trigger
		Filed  bool   `json:"filed,omitempty"`
		Reason string `json:"reason,omitempty"`
	}{t.Definition(), t.Filed, cmp.Or(t.Pause, &job.Pause{}).Reason})
}

func (r *revision) differences() []difference {
	var all []difference
	add := func(change resource.Change, before, after []byte) {
		switch {
		case before == nil:
			change.Action = resource.Create
		case after == nil:
			change.Action = resource.Delete
		default:
			change.Action, change.Fields = resource.Update, changedFields(before, after)
		}
		all = append(all, difference{change, before, after})
	}
	for _, e := range r.calendars {
		add(resource.Change{Kind: "calendar", Name: cmp.Or(e.is, e.was).Definition.Name}, calendarDocument(e.was), calendarDocument(e.is))
	}
	for _, e := range r.jobs {
		add(resource.Change{Kind: "job", Name: e.is.Name}, jobDocument(e.was), jobDocument(e.is))
	}
	for _, e := range r.triggers {
		t := cmp.Or(e.is, e.was)
		add(resource.Change{Kind: "trigger", Job: e.job.Name, Owner: t.Owner, Name: t.Name}, triggerDocument(e.was), triggerDocument(e.is))
	}
	return all
}

// changes is the revision as apply reports it, with each schedule's reading and next slots.
func (r *revision) changes() []resource.Change {
	changes := each(r.differences(), func(d difference) resource.Change { return d.Change })
	for i, e := range r.triggers {
		if change := &changes[len(r.calendars)+len(r.jobs)+i]; e.is != nil {
			change.Description, change.Timezone, change.Next = e.is.Schedule.Describe(), e.is.Schedule.Location().String(), e.is.Coming(3)
		}
	}
	return changes
}

const maxShownValue = 200

func changedFields(before, after []byte) []resource.FieldChange {
	var was, is map[string]json.RawMessage
	if cmp.Or(json.Unmarshal(before, &was), json.Unmarshal(after, &is)) != nil {
		return nil
	}
	var fields []resource.FieldChange
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))))) {
		if !bytes.Equal(was[name], is[name]) {
			fields = append(fields, resource.FieldChange{
				Field: name, Old: wire.Clip(string(was[name]), maxShownValue), New: wire.Clip(string(is[name]), maxShownValue),
			})
		}
	}
	return fields
}

func (r *revision) audit() error {
	var entries []store.AuditEntry
	r.tx.While(func() {
		entries = each(r.differences(), func(d difference) store.AuditEntry {
			entry := store.AuditEntry{
				Actor: r.by, Action: d.Action, Job: d.Job, Owner: d.Owner, Object: d.Kind + " " + d.Name, OldValue: d.before, NewValue: d.after,
			}
			if d.Kind == "job" {
				entry.Job = d.Name
			}
			if i := slices.IndexFunc(d.Fields, func(f resource.FieldChange) bool { return f.Field == "paused" }); i >= 0 {
				entry.Action = map[bool]string{true: "pause", false: "resume"}[d.Fields[i].New != ""]
			}
			return entry
		})
	})
	return r.tx.Audit(entries...)
}
