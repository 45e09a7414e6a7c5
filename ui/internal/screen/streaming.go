package screen

import (
	"net/netip"
	"regexp"
	"strings"
)

// hiddenText stands for what a player who is streaming keeps off the screen. It can still be copied.
const hiddenText = "••••••••"

func (w *Window) secret(text string) string {
	if w.view.Preferences.Streaming && text != "" {
		return hiddenText
	}
	return text
}

var addressLike = regexp.MustCompile(`\d+(\.\d+){3}|[[:xdigit:]]*(:[[:xdigit:]]*){2,}`)

// discreet hides the internet addresses in a message, for a player who is streaming.
func (w *Window) discreet(text string) string {
	if !w.view.Preferences.Streaming {
		return text
	}
	return addressLike.ReplaceAllStringFunc(text, func(s string) string {
		for _, candidate := range []string{s, strings.TrimSuffix(s, ":")} {
			if a, err := netip.ParseAddr(candidate); err == nil && a.IsGlobalUnicast() && !a.IsPrivate() {
				return hiddenText + s[len(candidate):]
			}
		}
		return s
	})
}
