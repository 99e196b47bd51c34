package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belfry/belfry/schemas/resource"
)

var changeMarks = map[string]string{resource.Create: "+", resource.Update: "~", resource.Delete: "-", resource.Keep: "?"}

func (a *app) printChanges(changes []resource.Change) {
	for _, change := range changes {
		name := change.Name
		if change.Job != "" {
			name = triggerName(resource.TriggerRef{Job: change.Job, Name: change.Name, Owner: change.Owner})
		}
		if change.Action == resource.Keep {
			name += " is no longer in the file; --prune would delete it"
		}
		a.Linef("%s %s %s", changeMarks[change.Action], change.Kind, name)
		for _, field := range change.Fields {
			a.Linef("    %s: %s -> %s", field.Field, cmp.Or(field.Old, "(unset)"), cmp.Or(field.New, "(unset)"))
		}
		if change.Description != "" {
			a.printSchedule("    ", change.Description, change.Timezone, change.Next)
		}
	}
}

func summary(applied resource.Applied, dryRun bool) string {
	counts := map[string]int{}
	for _, change := range applied.Changes {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range []string{resource.Create, resource.Update, resource.Delete} {
		if n := counts[action]; n > 0 && dryRun {
			parts = append(parts, fmt.Sprintf("%d to %s", n, action))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %sd", n, action))
		}
	}
	text := fmt.Sprintf("%s, %d unchanged.", cmp.Or(strings.Join(parts, ", "), "No changes"), applied.Unchanged)
	if dryRun {
		return text + " This was a dry run."
	}
	return text
}
