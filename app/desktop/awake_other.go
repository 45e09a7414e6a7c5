//go:build !darwin

package desktop

// KeepPace has nothing to do: only macOS slows a program whose window is hidden.
func KeepPace() (release func()) { return func() {} }
