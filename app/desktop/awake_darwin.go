package desktop

import (
	"runtime"

	"github.com/ebitengine/purego"
	"github.com/ebitengine/purego/objc"
)

// NSActivityUserInitiatedAllowingIdleSystemSleep and NSActivityLatencyCritical.
const activityOptions uint64 = 0x00EFFFFF | 0xFF00000000

// KeepPace keeps macOS from slowing this process while its window is hidden (App Nap), until release is called.
func KeepPace() (release func()) {
	if _, err := purego.Dlopen("/System/Library/Frameworks/Foundation.framework/Foundation", purego.RTLD_GLOBAL|purego.RTLD_LAZY); err != nil {
		return func() {}
	}
	runtime.LockOSThread() // a pool belongs to its thread
	defer runtime.UnlockOSThread()
	class, selector := func(name string) objc.ID { return objc.ID(objc.GetClass(name)) }, objc.RegisterName
	defer class("NSAutoreleasePool").Send(selector("new")).Send(selector("drain"))
	process := class("NSProcessInfo").Send(selector("processInfo"))
	reason := class("NSString").Send(selector("stringWithUTF8String:"), "Carrying a game\x00")
	activity := process.Send(selector("beginActivityWithOptions:reason:"), activityOptions, reason).Send(selector("retain"))
	return func() {
		process.Send(selector("endActivity:"), activity)
		activity.Send(selector("release"))
	}
}
