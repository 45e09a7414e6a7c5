package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/lab/natlab"
)

// windowsPath is where each Windows computer has the program: anywhere must do.
const windowsPath = `C:\Zoë's games\muster.exe`

// windows returns l as it is for one computer that runs the Windows build, under a wine of its own.
// scripts/test-windows makes the build, and the prefix that this copies.
func (l lab) windows() lab {
	l.t.Helper()
	prefix := filepath.Join(l.t.TempDir(), "wine")
	check(l.t, exec.Command("cp", "-al", os.Getenv("MUSTER_WINE"), prefix).Run())
	for _, name := range []string{"wineserver", "system.reg", "user.reg"} { // these are written to, so no links
		own := filepath.Join(prefix, name)
		text, err := os.ReadFile(own)
		if os.Remove(own) == nil && err == nil && name != "wineserver" {
			check(l.t, os.WriteFile(own, text, 0o600))
		}
	}
	folder := filepath.Join(prefix, "drive_c", "Zoë's games")
	check(l.t, os.Mkdir(folder, 0o700))
	check(l.t, os.Symlink(program("muster.exe"), filepath.Join(folder, "muster.exe")))
	l.env, l.launcher = []string{"WINEPREFIX=" + prefix, "LC_ALL=C.UTF-8", "TMPDIR=" + l.t.TempDir()}, []string{"wine", windowsPath}
	return l
}

func newWindowsLab(t *testing.T) lab {
	t.Helper()
	if os.Getenv("MUSTER_WINE") == "" {
		t.Skip("make test-windows runs this")
	}
	t.Parallel()
	return newLab(t)
}

// regAdd sets a value in a Windows computer's registry.
func (l lab) regAdd(on *natlab.Host, key, name, kind, value string) {
	l.t.Helper()
	l.start(on, "reg", "wine", "reg", "add", key, "/f", "/v", name, "/t", kind, "/d", value).exits(0)
}

func TestWindowsPlayersMeetOnALAN(t *testing.T) {
	l := newWindowsLab(t)
	pcs, err := l.LAN("party", 3)
	check(t, err)
	host := l.windows().muster(pcs[0], "Zoë", "host", "--lan", "--id", "friday", "--players", "3", "--ticks", "60")
	host.await("hosting")
	if found := l.muster(pcs[1], "list", "list", "--lan", "--wait", "4s").await("game"); len(found.Sources) != 2 {
		t.Errorf("the game is listed by %v, want broadcast and mDNS", found.Sources)
	}
	linux, guest := l.muster(pcs[1], "Bob", "join", "friday", "--lan"), l.windows().muster(pcs[2], "Cy", "join", "friday", "--lan")
	guest.links("Bob", "lan")
	finish(t, 60, host, linux, guest)
}

func TestWindowsPlayersMeetThroughNATsAndRelays(t *testing.T) {
	l := newWindowsLab(t)
	l.musterd()
	host := l.windows().muster(l.home("home", natlab.Linux).Hosts[0], "Ada", "host", "--server", serverURL, "--players", "3", "--ticks", "90")
	invite := host.await("hosting").Invite
	linux := l.muster(l.home("away", natlab.PortRestricted).Hosts[0], "Bob", "join", invite)
	host.links("Bob", "direct")

	// This one's only way out is a proxy that Windows' settings name, and the environment does not.
	desk, office := l.confined(natlab.ProxyOnly), l.windows()
	office.launcher = append([]string{"env", "-u", "HTTP_PROXY", "-u", "HTTPS_PROXY"}, office.launcher...)
	const settings = `HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings\Connections`
	const proxy, manual = "192.168.1.1:3128", 3
	office.regAdd(desk, settings, "DefaultConnectionSettings", "REG_BINARY",
		fmt.Sprintf("4600000000000000%02x000000%02x000000%x0000000000000000", manual, len(proxy), proxy))
	guest := office.muster(desk, "Cy", "join", invite)
	guest.links("Ada", "server-relay")
	finish(t, 90, host, linux, guest)
}

func TestWindowsSharesAPortEachWay(t *testing.T) {
	l := newWindowsLab(t)
	l.musterd()
	sites := []*natlab.Host{l.home("home", natlab.Linux).Hosts[0], l.home("away", natlab.Linux).Hosts[0]}
	systems := []lab{l.windows(), l}
	for i, name := range []string{"Windows", "Linux"} {
		port := 7000 + i
		echo(t, sites[i], port)
		sharer := systems[i].muster(sites[i], name, "host", "--server", serverURL, "--share", fmt.Sprint(port))
		guest := systems[1-i].muster(sites[1-i], "guest", "join", sharer.await("hosting").Invite, "--accept-shares")
		for _, protocol := range []string{"tcp", "udp"} {
			address := guest.address(protocol, port)
			guest.until(name+"'s echo over "+protocol, func() bool { return echoes(sites[1-i], protocol, address) })
		}
		guest.kill()
		sharer.kill()
	}
}

// echo serves a port in TCP and UDP, on loopback.
func echo(t *testing.T, on *natlab.Host, port int) {
	tcp, err := on.ListenTCP(fmt.Sprint("127.0.0.1:", port))
	check(t, err)
	udp, err := on.ListenUDP(fmt.Sprint("127.0.0.1:", port))
	check(t, err)
	t.Cleanup(func() { _, _ = tcp.Close(), udp.Close() })
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	go func() {
		b := make([]byte, 1500)
		for n, from, err := udp.ReadFrom(b); err == nil; n, from, err = udp.ReadFrom(b) {
			_, _ = udp.WriteTo(b[:n], from)
		}
	}()
}

func echoes(from *natlab.Host, protocol, address string) bool {
	var conn net.Conn
	if from.Do(func() (err error) {
		conn, err = net.Dial(protocol, address)
		return err
	}) != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	fmt.Fprint(conn, "hello")
	back, _ := io.ReadAll(io.LimitReader(conn, 5))
	return string(back) == "hello"
}

func TestWindowsDoctorFindsAFirewallRuleAgainstTheProgram(t *testing.T) {
	l := newWindowsLab(t).windows()
	l.musterd()
	pc := l.home("home", natlab.PortRestricted).Hosts[0]
	l.regAdd(pc, `HKLM\SYSTEM\CurrentControlSet\Services\SharedAccess\Parameters\FirewallPolicy\FirewallRules`, "UDP Query User", "REG_SZ",
		"v2.10|Action=Block|Active=TRUE|Dir=In|Protocol=17|Profile=Private|Profile=Public|App="+strings.ToLower(windowsPath)+"|Name=Muster|")
	doctor := l.muster(pc, "Ada", "doctor", "--server", serverURL)
	if got := doctor.await("nat"); got.Type != "port-restricted" {
		t.Errorf("the NAT is %s", got.Type)
	}
	doctor.prints("blocks Muster on private and public networks")
	doctor.prints("--mend-firewall")
}
