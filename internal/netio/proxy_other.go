//go:build !windows

package netio

import (
	"context"
	"net/url"
)

func settingsProxy(context.Context, *url.URL) string { return "" }
