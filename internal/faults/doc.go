// Package faults is the fault suite: it runs nodes and workers as real processes,
// breaks them and what they depend on, and checks that the promises held. Its
// scenarios need the build tag "faults"; "make test-faults" runs them.
//
//	worker   the worker program, whose one handler acts out each task's payload
//	journal  that handler's own record of every call
//	check    the promises, as a pure function of the journal and the runs
//	stage    starts the processes and the workload, and gathers what check needs
package faults
