package console

import (
	"maps"
	"slices"
)

// Routes lists the pattern of every route.
func Routes() []string { return slices.AppendSeq(slices.Collect(maps.Keys(open)), maps.Keys(guarded)) }
