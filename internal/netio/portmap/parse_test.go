package portmap

import (
	"fmt"
	"net/netip"
	"testing"
)

var testGateway = netip.MustParseAddr("192.168.1.1")

func ssdpResponse(location string) []byte {
	return []byte("HTTP/1.1 200 OK\r\nst: urn:schemas-upnp-org:device:InternetGatewayDevice:1\r\nLocation: " + location + "\r\n\r\n")
}

func TestOnlyTheGatewaysOwnDescriptionIsFetched(t *testing.T) {
	for location, want := range map[string]string{
		"http://192.168.1.1:5000/d.xml": "http://192.168.1.1:5000/d.xml", "http://192.168.1.7/d.xml": "http://192.168.1.1:80/d.xml",
		"http://192.168.1.1.test/": "http://192.168.1.1:80/", "http://192.168.1.1@127.0.0.1/": "http://192.168.1.1:80/",
		"file:///d.xml": "<nil>", "": "<nil>",
	} {
		if got := fmt.Sprint(parseSSDP(ssdpResponse(location), testGateway)); got != want {
			t.Errorf("%q: would fetch %s", location, got)
		}
	}
}

func FuzzRouterResponses(f *testing.F) {
	f.Add(ssdpResponse("http://192.168.1.1/"))
	f.Add([]byte{0, 129, 0, 0, 0, 0, 0, 1, 0xbf, 0xc6, 0xbf, 0xc6, 0, 0, 0, 60})
	f.Fuzz(func(t *testing.T, packet []byte) {
		if u := parseSSDP(packet, testGateway); u != nil && u.Hostname() != testGateway.String() {
			t.Errorf("would fetch %v", u)
		}
		if request := append([]byte{pcpVersion, pcpMap}, make([]byte, 58)...); answersPCP(packet, request) && packet[3] == 0 && len(packet) < len(request) {
			t.Errorf("a grant of %d bytes is taken", len(packet))
		}
		for op, size := range []int{4, 8} {
			if body, refusal, ok := parsePMP(packet, byte(op)); ok && refusal == 0 && len(body) != size {
				t.Errorf("op %d has a body of %d bytes", op, len(body))
			}
		}
	})
}
