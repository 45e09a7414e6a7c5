package netio

import (
	"context"
	"net/url"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	// scriptWait bounds the wait for a proxy script. Most computers look for one, and few networks have any.
	// An answer that comes later serves the next connection.
	scriptWait = time.Second
	// scriptLife is how long its answer is used, after which the computer may be on another network.
	scriptLife = time.Minute
)

var (
	winHTTP         = windows.NewLazySystemDLL("winhttp.dll")
	userProxyConfig = winHTTP.NewProc("WinHttpGetIEProxyConfigForCurrentUser")
	openSession     = winHTTP.NewProc("WinHttpOpen")
	proxyForURL     = winHTTP.NewProc("WinHttpGetProxyForUrl")
	closeSession    = winHTTP.NewProc("WinHttpCloseHandle")
	globalFree      = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalFree")

	scripted sync.Map // of *scriptAnswer, by the target's URL
)

type scriptAnswer struct {
	done  chan struct{}
	proxy string
	found bool
}

// settingsProxy follows Settings, Network & internet, Proxy: a script if there is one, or else the manual entry.
func settingsProxy(ctx context.Context, target *url.URL) string {
	var c struct {
		detect                  int32
		script, proxies, bypass *uint16
	}
	if ok, _, _ := userProxyConfig.Call(uintptr(unsafe.Pointer(&c))); ok == 0 {
		return ""
	}
	script, manual := takeString(c.script), pickProxy(takeString(c.proxies), takeString(c.bypass), target)
	if c.detect == 0 && script == "" {
		return manual
	}
	site := &url.URL{Scheme: target.Scheme, Host: target.Host, Path: "/"}
	stored, asked := scripted.LoadOrStore(site.String(), &scriptAnswer{done: make(chan struct{})})
	answer := stored.(*scriptAnswer)
	if !asked {
		go func() {
			answer.proxy, answer.found = runScript(script, site)
			close(answer.done)
			time.AfterFunc(scriptLife, func() { scripted.Delete(site.String()) })
		}()
	}
	select {
	case <-answer.done:
		if answer.found {
			return answer.proxy
		}
	case <-time.After(scriptWait):
	case <-ctx.Done():
	}
	return manual
}

// runScript asks the script at the given address or, with none, the one that the network announces (WPAD).
func runScript(script string, target *url.URL) (proxy string, found bool) {
	const noProxy, autoDetect, configURL, byDHCPOrDNS = 1, 1, 2, 3
	session, _, _ := openSession.Call(0, noProxy, 0, 0, 0)
	if session == 0 {
		return "", false
	}
	defer func() { _, _, _ = closeSession.Call(session) }()
	options := struct {
		flags, detect uint32
		script        *uint16
		_             uintptr
		_             uint32
		logOn         int32
	}{flags: autoDetect, detect: byDHCPOrDNS}
	if script != "" {
		options.flags, options.detect, options.logOn = configURL, 0, 1
		options.script, _ = windows.UTF16PtrFromString(script) // it came from such a string
	}
	var info struct {
		access          uint32
		proxies, bypass *uint16
	}
	site, _ := windows.UTF16PtrFromString(target.String()) // a URL escapes NUL
	ok, _, _ := proxyForURL.Call(session, uintptr(unsafe.Pointer(site)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&info)))
	return pickProxy(takeString(info.proxies), takeString(info.bypass), target), ok != 0
}

// takeString copies and frees a string that WinHTTP allocated.
func takeString(p *uint16) string {
	text := windows.UTF16PtrToString(p)
	if p != nil {
		_, _, _ = globalFree.Call(uintptr(unsafe.Pointer(p)))
	}
	return text
}
