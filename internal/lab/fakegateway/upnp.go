package fakegateway

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/muster/muster/internal/netio"
)

const (
	deviceType  = "urn:schemas-upnp-org:device:InternetGatewayDevice:1"
	serviceType = "urn:schemas-upnp-org:service:WANIPConnection:1"
	uuid        = "uuid:6d757374-6572-4000-8000-000000000001"
)

const description = xml.Header + `<root xmlns="urn:schemas-upnp-org:device-1-0">
<specVersion><major>1</major><minor>0</minor></specVersion>
<device><deviceType>` + deviceType + `</deviceType><friendlyName>Test router</friendlyName><UDN>` + uuid + `</UDN>
<deviceList><device><deviceType>urn:schemas-upnp-org:device:WANDevice:1</deviceType>
<serviceList><service><serviceType>urn:schemas-upnp-org:service:WANCommonInterfaceConfig:1</serviceType>
<controlURL>/common</controlURL></service></serviceList>
<deviceList><device><deviceType>urn:schemas-upnp-org:device:WANConnectionDevice:1</deviceType>
<serviceList><service><serviceType>` + serviceType + `</serviceType><controlURL>/control</controlURL></service></serviceList>
</device></deviceList></device></deviceList></device></root>`

const envelope = xml.Header + `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" ` +
	`s:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/"><s:Body>%s</s:Body></s:Envelope>`

const fault = `<s:Fault><faultcode>s:Client</faultcode><faultstring>UPnPError</faultstring><detail>` +
	`<UPnPError xmlns="urn:schemas-upnp-org:control-1-0"><errorCode>%d</errorCode></UPnPError></detail></s:Fault>`

// The error codes of WANIPConnection.
const (
	invalidAction, invalidArgs, notAuthorised = 401, 402, 606
	noSuchEntry, conflict, permanentOnly      = 714, 718, 725
)

type action struct {
	XMLName                          xml.Name
	NewExternalPort, NewInternalPort uint16
	NewProtocol, NewInternalClient   string
	NewLeaseDuration                 uint32
}

func (g *Gateway) serveUPnP(h netio.Handle, lan netip.Addr) error {
	listener, err := netio.Of(h).ListenTCP(netip.AddrPortFrom(lan, 0))
	if err != nil {
		return err
	}
	document, location := description, netio.AddrPort(listener.Addr())
	if g.options.Latin1 {
		document = strings.Replace(document, "Test router", "Routeur d\xe9mo", 1)
	}
	if g.options.WrongLocation {
		location = netip.AddrPortFrom(netip.MustParseAddr("192.168.254.254"), location.Port())
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /root.xml", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document) })
	routes.HandleFunc("POST /control", g.control)
	server := &http.Server{Handler: routes}
	g.closers = append(g.closers, server)
	g.serving.Go(func() { _ = server.Serve(listener) })

	ssdp, err := g.serveUDP(h, netip.AddrPortFrom(netip.IPv4Unspecified(), 1900), func(request []byte, _ netip.Addr) []byte {
		if !bytes.HasPrefix(request, []byte("M-SEARCH ")) || !bytes.Contains(request, []byte(deviceType)) {
			return nil
		}
		return fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nCACHE-CONTROL: max-age=120\r\nEXT:\r\nST: %s\r\nUSN: %s::%[1]s\r\n"+
			"LOCATION: http://%[3]s/root.xml\r\n\r\n", deviceType, uuid, location)
	})
	if err != nil {
		return err
	}
	interfaces, _ := netio.Of(h).Interfaces()
	inside, _ := netio.OnLink(interfaces, lan)
	return ssdp.JoinGroup(netip.MustParseAddr("239.255.255.250"), inside.Index)
}

func (g *Gateway) control(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Body struct {
			Action action `xml:",any"`
		}
	}
	client, _ := netip.ParseAddrPort(r.RemoteAddr)
	result, code := "", invalidArgs
	if xml.NewDecoder(r.Body).Decode(&request) == nil {
		result, code = g.perform(request.Body.Action, client.Addr())
	}
	w.Header().Set("Content-Type", `text/xml; charset="utf-8"`)
	if code != 0 {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprintf(w, envelope, fmt.Sprintf(fault, code))
		return
	}
	fmt.Fprintf(w, envelope, fmt.Sprintf(`<u:%sResponse xmlns:u="%s">%s</u:%[1]sResponse>`, request.Body.Action.XMLName.Local, serviceType, result))
}

// perform returns the action's output arguments, or an error code.
func (g *Gateway) perform(a action, client netip.Addr) (result string, code int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch name, l := a.XMLName.Local, g.leases[a.NewExternalPort]; name {
	case "GetExternalIPAddress":
		text, _ := g.wan().MarshalText()
		return "<NewExternalIPAddress>" + string(text) + "</NewExternalIPAddress>", 0
	case "GetStatusInfo":
		return "<NewConnectionStatus>Connected</NewConnectionStatus><NewLastConnectionError>ERROR_NONE</NewLastConnectionError>", 0
	case "AddPortMapping":
		return "", g.add(a, client)
	case "GetSpecificPortMappingEntry", "DeletePortMapping":
		if l == nil || a.NewProtocol != "UDP" {
			return "", noSuchEntry
		}
		if name == "DeletePortMapping" {
			g.end(a.NewExternalPort)
			return "", 0
		}
		return fmt.Sprintf("<NewInternalPort>%d</NewInternalPort><NewInternalClient>%s</NewInternalClient><NewEnabled>1</NewEnabled>",
			l.inside.Port(), l.inside.Addr()), 0
	default:
		return "", invalidAction
	}
}

func (g *Gateway) add(a action, client netip.Addr) (code int) {
	switch {
	case a.NewProtocol != "UDP" || a.NewInternalPort == 0 || g.options.VagueErrors && a.NewLeaseDuration != 0:
		return invalidArgs
	case g.options.Refuse || a.NewInternalClient != client.String():
		return notAuthorised
	case g.options.PermanentOnly && a.NewLeaseDuration != 0:
		return permanentOnly
	case g.options.NoRenewal && g.leases[a.NewExternalPort] != nil:
		return conflict
	case !g.grant(a.NewExternalPort, netip.AddrPortFrom(client, a.NewInternalPort), time.Duration(a.NewLeaseDuration)*time.Second):
		return conflict
	}
	return 0
}
