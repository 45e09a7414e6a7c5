//go:build !cgo

package main

import (
	"context"

	"github.com/muster/muster/app"
)

// window is nil: Fyne draws through C libraries, so this build has only the commands.
var window func(context.Context, *app.App, string, <-chan string) error
