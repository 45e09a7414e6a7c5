//go:build !windows

package desktop

import (
	"context"
	"errors"
)

// FirewallBlock returns nil: only Windows' firewall is read.
func FirewallBlock() *Block { return nil }

// MendFirewall works only on Windows.
func MendFirewall(context.Context) error { return errors.ErrUnsupported }
