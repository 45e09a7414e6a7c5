package desktop

import (
	"os"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// unheard is set if nothing that is printed to standard error can be seen.
var unheard bool

// Alert shows a failure in a dialog, if the program was started with nowhere to print it.
func Alert(text string) {
	if message, err := windows.UTF16PtrFromString(text); err == nil && unheard {
		_, _ = windows.MessageBox(0, message, windows.StringToUTF16Ptr("Muster cannot start"), windows.MB_ICONERROR|windows.MB_SETFOREGROUND)
	}
}

// UseTerminal lets commands print. The program is linked to open no console of its
// own, so it borrows its parent's, for the streams that were not redirected.
func UseTerminal() {
	const parentProcess = ^uint32(0)
	streams := map[**os.File]string{&os.Stdin: "CONIN$", &os.Stdout: "CONOUT$", &os.Stderr: "CONOUT$"}
	for stream := range streams {
		if kind, err := windows.GetFileType(windows.Handle((*stream).Fd())); err == nil && kind != windows.FILE_TYPE_UNKNOWN {
			delete(streams, stream)
		}
	}
	attach := windows.NewLazySystemDLL("kernel32.dll").NewProc("AttachConsole")
	if ok, _, _ := attach.Call(uintptr(parentProcess)); ok == 0 {
		_, unheard = streams[&os.Stderr]
		return // started from the desktop
	}
	for stream, device := range streams {
		if f, err := os.OpenFile(device, os.O_RDWR, 0); err == nil {
			*stream = f
		}
	}
}

// Prepare registers this program for muster:// links, for this user only, so that
// it needs no installer. The window opens even where a policy forbids that.
func Prepare() error {
	program, err := os.Executable()
	if err != nil {
		return nil
	}
	const scheme = `Software\Classes\muster`
	for _, v := range []struct{ key, name, value string }{
		{scheme, "", "URL:Muster invite"},
		{scheme, "URL Protocol", ""},
		{scheme + `\DefaultIcon`, "", `"` + program + `",0`},
		// "--" keeps whatever a web page puts in a link from being read as flags.
		{scheme + `\shell\open\command`, "", `"` + program + `" -- "%1"`},
	} {
		if key, _, err := registry.CreateKey(registry.CURRENT_USER, v.key, registry.SET_VALUE); err == nil {
			_ = key.SetStringValue(v.name, v.value)
			_ = key.Close()
		}
	}
	return nil
}
