package screen

import (
	"net"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
)

var linkLike = regexp.MustCompile(`(?i)\bhttps?://[^\s<>"]+`)

// webLinks returns the first few web links in a line of chat, as a browser would read them. A host is spelt in
// ASCII and a login is left out, since either could pass for another site.
func webLinks(line string) (links []*url.URL) {
	const most = 3
	for _, text := range linkLike.FindAllString(line, most) {
		text = strings.TrimRight(text, ".,;:!?'")
		if !strings.Contains(text, "(") {
			text = strings.TrimRight(text, ")")
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" {
			continue
		}
		if net.ParseIP(u.Hostname()) == nil {
			host, err := idna.Lookup.ToASCII(u.Hostname())
			if err != nil {
				continue
			}
			u.Host = host + when(u.Port() != "", ":"+u.Port())
		}
		u.User = nil
		links = append(links, u)
	}
	return links
}
