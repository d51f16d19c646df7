//go:build e2e && !linux

package rig

import "syscall"

// dieWithParent asks for nothing: the parent-death signal is not portable.
func dieWithParent() *syscall.SysProcAttr { return nil }
