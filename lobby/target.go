package lobby

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/invite"
	"github.com/muster/muster/lobby/internal/rendezvous"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// A target is every reading of what a guest typed. An ID may be any text, so "ada", "ada:2000" and
// "ada@home" are each tried as one, as well as for what they look like.
type target struct {
	invite   *invite.Invite
	contact  transport.Contact // the invite's
	ids      []string          // the whole text; then, with a server, the part before the @
	code     string            // the generated ID that the text is or holds
	group    *room.Group       // as stored, if that is what is looked for
	server   string
	trackers []string
	address  string // host:port
	bare     bool   // address is one word, and more likely an ID
}

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9.])?$`)
	// nearlyGenerated is a mistyped ID, which a name server is not to see.
	nearlyGenerated = regexp.MustCompile(`^[0-9]\w{2,4}-\w{3,5}-\w{3,5}$`)
	// codeLike is the remains of an invite that has lost its prefix.
	codeLike = regexp.MustCompile(`[A-Za-z0-9]{48}`)
)

func parseTarget(s string) (target, error) {
	switch v, err := invite.Parse(s); {
	case err == nil:
		return inviteTarget(v)
	case errors.Is(err, invite.ErrNewer):
		return target{}, because(ErrVersion, "this invite was made by a newer version: update the game")
	case IsReplyCode(s):
		return target{}, because(ErrBadTarget, "that is a reply code: the host pastes it into their lobby")
	case IsInvite(s):
		return target{}, ErrBadInvite
	}
	s = text.Clean(s, len(s)*3)
	if address, ok := parseIP(unquote(s)); ok {
		return target{address: address}, nil
	}
	t := target{ids: []string{s}}
	if at := strings.LastIndexByte(s, '@'); at > 0 {
		if server, err := ParseServer(s[at+1:]); err == nil && text.Check("", s[:at], text.MaxID) == nil {
			t.ids, t.server = append(t.ids, strings.TrimLeft(s[:at], `"'<“‘`)), server
			t.code = generatedID(s[:at])
			return t, nil
		}
	}
	if t.code = generatedIDIn(s); t.code != "" {
		return t, nil // it may be a chosen ID all the same, such as 2026-lan-party
	}
	switch tooLong := text.Check("game ID", s, text.MaxID); {
	case tooLong != nil && codeLike.MatchString(s):
		return target{}, ErrBadInvite
	case tooLong != nil:
		return target{}, because(ErrBadTarget, "that is too long for a game ID, which has at most %d characters, and holds no invite: paste what the host sent you", text.MaxID)
	case text.Fold(s) == "":
		return target{}, ErrBadTarget
	}
	host, port, err := net.SplitHostPort(unquote(s))
	if err != nil {
		host, port = unquote(s), strconv.Itoa(transport.DefaultPort)
		t.bare = !strings.Contains(host, ".") && host != "localhost"
	}
	n, err := strconv.ParseUint(port, 10, 16)
	switch ip, _ := netip.ParseAddr(host); {
	case soundIP(ip):
		return target{}, because(ErrBadTarget, "%q is not a port: it is a number from 1 to 65535", port)
	case err == nil && n > 0 && hostName.MatchString(host) && !nearlyGenerated.MatchString(host):
		t.address = net.JoinHostPort(host, port)
	}
	return t, nil
}

func unquote(s string) string { return strings.Trim(s, `"'<>“”‘’ `) }

// parseIP reads a literal address, with or without brackets, zone and port.
func parseIP(s string) (string, bool) {
	if a, err := netip.ParseAddrPort(s); err == nil {
		return a.String(), soundIP(a.Addr()) && a.Port() != 0
	}
	a, _ := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(s, "["), "]"))
	return netip.AddrPortFrom(a, transport.DefaultPort).String(), soundIP(a)
}

// soundIP makes up for netip, which takes all that follows a % for the zone, brackets and port included.
func soundIP(a netip.Addr) bool { return a.IsValid() && !strings.ContainsAny(a.Zone(), "[]") }

func inviteTarget(v invite.Invite) (target, error) {
	t := target{invite: &v, trackers: v.Trackers}
	if len(v.Contact) > 0 && t.contact.UnmarshalBinary(v.Contact) != nil {
		return target{}, ErrBadInvite
	}
	var err error
	if v.Server != "" {
		if t.server, err = ParseServer(v.Server); err != nil {
			return target{}, ErrBadInvite
		}
	}
	return t, nil
}

func (t target) query() rendezvous.Query {
	q := rendezvous.Query{Venue: rendezvous.Venue{Server: t.server, Trackers: t.trackers}, Host: t.contact, Address: t.address, Bare: t.bare, Code: t.code}
	if v := t.invite; v != nil {
		q.Lobby, q.Reply, q.Published = v.Lobby, v.Flags&invite.NoReply == 0, v.Flags&invite.Published != 0
	} else if len(t.ids) > 0 {
		q.ID, q.VenueID = t.ids[0], t.ids[len(t.ids)-1]
	}
	return q
}

// IsInvite reports whether text holds an invite, sound or damaged.
func IsInvite(text string) bool {
	_, err := invite.Parse(text)
	if errors.Is(err, invite.ErrDamaged) {
		return damagedInvite.MatchString(text) // rather than prose such as "Muster: the game"
	}
	return !errors.Is(err, invite.ErrAbsent)
}

var damagedInvite = regexp.MustCompile(`muster:(\S|\s*$|\s*[0-9])`)

// ServerOf returns the address server that an invite or ID@SERVER names, or "".
func ServerOf(target string) string {
	t, _ := parseTarget(target) // zero on failure
	return t.server
}

// ParseServer turns what a person typed for an address server into its URL.
func ParseServer(s string) (string, error) {
	url, err := directory.ParseURL(s)
	switch {
	case err != nil:
		return "", failure{ErrInvalid, err}
	case len(url) > room.MaxServer:
		return "", because(ErrInvalid, "the server's address is %d bytes long and the limit is %d", len(url), room.MaxServer)
	}
	return url, nil
}
