package schemas

// Control is a message to workers, through ControlExchange.
type Control struct {
	Schema int `json:"schema"`
	// Cancel names runs that a user cancelled, in the given epoch or any before
	// it, whatever the hop. A worker that holds one, now or later, ends it and
	// reports it cancelled.
	Cancel []Copy `json:"cancel,omitempty"`
	// Stop names copies that no longer count. A worker that is running exactly
	// that copy ends it, acks it and reports nothing.
	Stop []Copy `json:"stop,omitempty"`
	// Welcome answers a Hello. Every outstanding cancel comes with or before it.
	Welcome bool `json:"welcome,omitempty"`
	// Serve names work queues whose OwnQueue for this worker it is to consume as well,
	// from now on. It is repeated for as long as tasks wait there unconsumed.
	Serve []string `json:"serve,omitempty"`
	// Outputs answers Results.Read.
	Outputs *Outputs `json:"outputs,omitempty"`
	// Stacks asks the worker for its goroutines.
	Stacks bool `json:"stacks,omitempty"`
}
