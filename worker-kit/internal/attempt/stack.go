package attempt

// GrowStack is for the start of a task's goroutine. A stack that grows later, in
// steps and full of frames, took a sixth of a busy worker's time.
//
//go:noinline
func GrowStack() {
	var frame [5 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
