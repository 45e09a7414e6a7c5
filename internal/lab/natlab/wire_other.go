//go:build !linux

package natlab

import (
	"errors"
	"os"
)

var errNotLinux = errors.New("it needs Linux's network namespaces")

type wire struct{}

func permitted() error                                        { return errNotLinux }
func startWire() (*wire, error)                               { return nil, errNotLinux }
func newNetwork() (*os.File, error)                           { return nil, errNotLinux }
func enterNetwork(*os.File) error                             { return errNotLinux }
func onOwnThread(f func() error) error                        { return f() }
func (*wire) enter(*os.File) error                            { return errNotLinux }
func (*wire) connect(int, *Host, string, *Host, string) error { return errNotLinux }
func (*wire) tell(wireOrder, ...int) error                    { return errNotLinux }
func (*wire) close() error                                    { return errNotLinux }
