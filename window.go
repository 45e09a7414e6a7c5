//go:build cgo

package main

import (
	"context"

	"github.com/muster/muster/app"
	"github.com/muster/muster/app/desktop"
	"github.com/muster/muster/ui"
)

func window(ctx context.Context, player *app.App, target string, calls <-chan string) error {
	if err := desktop.Prepare(); err != nil {
		return err
	}
	return ui.Run(ctx, player, target, calls)
}
