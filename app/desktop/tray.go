package desktop

import (
	"context"
	"runtime"
	"time"

	"github.com/godbus/dbus/v5"
)

// HasTray reports whether an icon in the tray would be seen. Windows and macOS always have one; other desktops
// say on the session bus whether anything shows such icons.
func HasTray() bool {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return true
	}
	const watcher = "org.kde.StatusNotifierWatcher"
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	bus, err := dbus.SessionBusPrivateNoAutoStartup(dbus.WithContext(ctx)) // the context closes it
	if err != nil || bus.Auth(nil) != nil || bus.Hello() != nil {
		return false
	}
	var shown bool
	return bus.Object(watcher, "/StatusNotifierWatcher").StoreProperty(watcher+".IsStatusNotifierHostRegistered", &shown) == nil && shown
}
