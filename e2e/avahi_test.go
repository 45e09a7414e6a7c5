package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

const busConfig = `<busconfig><listen>unix:path=SOCKET</listen><policy context="default">
<allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`

// avahi starts the daemon on a bus and a /run of its own, and returns a way to start its clients.
func (l lab) avahi(host *natlab.Host) func(name string, args ...string) *process {
	needs(l.t, "dbus-daemon", "avahi-daemon", "avahi-browse", "avahi-publish", "unshare")
	dir := l.t.TempDir()
	bus, busFile, config := filepath.Join(dir, "bus"), filepath.Join(dir, "bus.conf"), filepath.Join(dir, "avahi.conf")
	check(l.t, os.WriteFile(busFile, []byte(strings.Replace(busConfig, "SOCKET", bus, 1)), 0o600))
	check(l.t, os.WriteFile(config, []byte("[server]\nhost-name=lab\n[wide-area]\nenable-wide-area=no\n"), 0o600))
	start := func(name string, args ...string) *process {
		cmd := exec.Command(name, args...)
		cmd.Env = append(os.Environ(), "DBUS_SYSTEM_BUS_ADDRESS=unix:path="+bus)
		return l.startCommand(host, name, cmd)
	}
	start("dbus-daemon", "--nofork", "--print-address", "--config-file", busFile).prints(bus)
	start("unshare", "--mount", "sh", "-c",
		`mount -t tmpfs none /run && exec avahi-daemon --no-drop-root --no-chroot --no-rlimits -f "$0"`, config).prints("startup complete")
	return start
}

func TestAvahiAndMusterSeeEachOthersGames(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	pcs, err := l.LAN("home", 2)
	check(t, err)
	avahi := l.avahi(pcs[0])
	browser := avahi("avahi-browse", "--resolve", "--parsable", "_muster._udp")
	resolved := func(title string) (fields []string) {
		browser.until("resolving "+title, func() bool {
			for line := range strings.Lines(browser.stdout.String()) {
				if strings.HasPrefix(line, "=") && strings.Contains(line, `"title=`+title+`"`) && strings.HasSuffix(line, "\n") {
					fields = strings.SplitN(line, ";", 10) // …;name;type;domain;host;address;port;TXT
				}
			}
			return fields != nil
		})
		return fields
	}
	listed := func(from *natlab.Host, wait string) map[string][]string {
		list := l.muster(from, "list", "list", "--lan", "--wait", wait)
		list.exits(0)
		sources := map[string][]string{}
		for _, e := range list.events("game") {
			sources[e.Title] = append(sources[e.Title], e.Sources...)
			slices.Sort(sources[e.Title])
		}
		return sources
	}

	// Two hosts share Avahi's computer, and one is next door.
	hosts := map[string]*player{}
	for title, pc := range map[string]*natlab.Host{"First": pcs[0], "Second": pcs[0], "Third": pcs[1]} {
		hosts[title] = l.muster(pc, title, "host", "--lan", "--title", title)
	}
	for title, host := range hosts {
		if port := strconv.Itoa(host.await("hosting").Port); resolved(title)[8] != port {
			t.Errorf("Avahi resolves %s as %q, want port %s", title, resolved(title), port)
		}
	}
	sources := listed(pcs[0], "3s")
	for title := range hosts {
		if !slices.Equal(sources[title], []string{"broadcast", "mdns"}) {
			t.Errorf("%s is listed from %v, want once from both sources", title, sources[title])
		}
	}

	third := resolved("Third")
	hosts["Third"].stop()
	browser.until("seeing the goodbye", regexpSeen(browser, `(?m)^-;.*;`+third[3]+`;`))
	args := []string{"--service", "Published by Avahi", "_muster._udp", third[8]}
	for _, text := range regexp.MustCompile(`"([^"]*)"`).FindAllStringSubmatch(third[9], -1) {
		args = append(args, text[1])
	}
	avahi("avahi-publish", args...).prints("Established")
	if got := listed(pcs[1], "3s")["Third"]; !slices.Equal(got, []string{"mdns"}) {
		t.Errorf("the game that Avahi publishes is listed from %v, want mdns", got)
	}
}

func regexpSeen(p *process, pattern string) func() bool {
	re := regexp.MustCompile(pattern)
	return func() bool { return re.MatchString(p.stdout.String()) }
}
