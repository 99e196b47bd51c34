//go:build !linux

package rig

import "syscall"

// endWithParent can do nothing here.
func endWithParent() *syscall.SysProcAttr { return nil }
