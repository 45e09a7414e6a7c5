// Package desktop fits the program to its operating system: the terminal that it
// was started from, the display and its tray, muster:// links, and the copy that is
// already running. It knows nothing of Fyne.
package desktop
