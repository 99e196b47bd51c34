package attempt

import "errors"

var errPanicked = errors.New("the handler panicked")

// Watch calls fn for a middleware, and then tells how that ended, even if it panics.
func Watch(fn func() error, tell func(Outcome)) error {
	out := classify(errPanicked)
	defer func() { tell(out) }()
	err := fn()
	if out = (Outcome{Kind: Succeeded}); err != nil {
		out = classify(err)
	}
	return err
}

// String is how metrics and traces name a Kind.
func (k Kind) String() string {
	return [...]string{Succeeded: "succeeded", Failed: "error", GaveUp: "permanent", Snoozed: "snoozed"}[k]
}
