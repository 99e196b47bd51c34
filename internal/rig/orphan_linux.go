package rig

import "syscall"

// endWithParent keeps a suite that times out from leaving its processes behind.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
