// Package desktop fits the program to its operating system: the terminal that it
// was started from, the display, and muster:// links. It knows nothing of Fyne.
package desktop
