package portmap

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/huin/goupnp"
	"github.com/huin/goupnp/soap"

	"github.com/muster/muster/internal/netio"
)

const (
	// maxDocument is many times the largest description that routers send.
	maxDocument = 256 << 10
	// addTries covers a router's dislike of leases, and a few outside ports that others have taken.
	addTries = 6
	// The UPnP errors that have a way round. Some routers give the first for a lease that expires.
	upnpInvalidArgs, upnpPermanentOnly = 402, 725
	upnpConflict, upnpOtherMechanism   = 718, 729
	// upnpActionFailed is what some give for their address behind a second NAT.
	upnpActionFailed = 501
)

var ssdpGroup = netip.MustParseAddrPort("239.255.255.250:1900")

// upnpRouter uses goupnp's documents and SOAP. Its discovery can only use the operating system's sockets.
type upnpRouter struct {
	home
	location *url.URL

	service   *goupnp.Service // nil until address has found one
	permanent bool
	added     time.Time
}

func findUPnP(ctx context.Context, h home) router {
	r := &upnpRouter{home: h}
	search := func(conn netio.UDPConn) (err error) {
		for _, version := range []string{"1", "2"} {
			request := []byte("M-SEARCH * HTTP/1.1\r\nHOST: " + ssdpGroup.String() + "\r\nMAN: \"ssdp:discover\"\r\nMX: 1\r\n" +
				"ST: urn:schemas-upnp-org:device:InternetGatewayDevice:" + version + "\r\n\r\n")
			// Some routers hear only multicast. The unicast also opens this computer's firewall to the answer.
			err = conn.WriteTo(request, netip.AddrPortFrom(h.gateway, ssdpGroup.Port()))
			_ = conn.WriteWith(request, ssdpGroup, netio.WriteOptions{Interface: h.lan, TTL: 2})
		}
		return err
	}
	if h.converse(ctx, search, func(packet []byte) bool {
		r.location = parseSSDP(packet, h.gateway)
		return r.location != nil
	}) != nil {
		return nil
	}
	return r
}

// onGateway ignores the host in a router's URL. Routers name their other addresses, or one they once had.
func onGateway(u *url.URL, gateway netip.Addr) *url.URL {
	return &url.URL{Scheme: "http", Host: gateway.String() + ":" + cmp.Or(u.Port(), "80"), Path: u.Path, RawQuery: u.RawQuery}
}

// parseSSDP returns where the description is.
func parseSSDP(packet []byte, gateway netip.Addr) *url.URL {
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(packet)), nil)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	location, err := response.Location()
	if err != nil || location.Scheme != "http" || !strings.Contains(response.Header.Get("ST"), "InternetGatewayDevice") {
		return nil
	}
	return onGateway(location, gateway)
}

func (*upnpRouter) protocol() string { return "UPnP" }

// RoundTrip reaches only the gateway, whatever its documents and redirects say, and bounds what it reads.
func (r *upnpRouter) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: maxDocument,
		DialContext: func(_ context.Context, _, hostPort string) (net.Conn, error) {
			to, err := netip.ParseAddrPort(hostPort)
			if err != nil || to.Addr() != r.gateway {
				return nil, errors.New("the router's description points to another device")
			}
			return netio.Of(r.network).DialTCP(request.Context(), to)
		}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocument))
	if err != nil {
		return nil, err
	}
	// All that is read from it is ASCII, whatever encoding the router has for its own name.
	response.Body = io.NopCloser(bytes.NewReader(bytes.ToValidUTF8(body, nil)))
	return response, nil
}

// connections returns the router's WAN services. A DSL router lists several, of which one is in use.
func (r *upnpRouter) connections(ctx context.Context) (services []*goupnp.Service, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.location.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: r}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var root goupnp.RootDevice
	decoder := xml.NewDecoder(response.Body)
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	if err := decoder.Decode(&root); err != nil {
		return nil, fmt.Errorf("the router's UPnP description is unreadable: %w", err)
	}
	base := r.location
	if stated, err := url.Parse(root.URLBaseStr); err == nil && stated.Host != "" {
		base = stated
	}
	root.SetURLBase(base)
	root.Device.VisitServices(func(s *goupnp.Service) {
		if strings.Contains(s.ServiceType, ":WANIPConnection:") || strings.Contains(s.ServiceType, ":WANPPPConnection:") {
			s.ControlURL.URL = *onGateway(&s.ControlURL.URL, r.gateway)
			services = append(services, s)
		}
	})
	return services, nil
}

func (r *upnpRouter) address(ctx context.Context) (_ netip.Addr, err error) {
	services := []*goupnp.Service{r.service}
	if r.service == nil {
		if services, err = r.connections(ctx); err != nil {
			return netip.Addr{}, err
		}
	}
	for _, s := range services {
		var out struct{ NewExternalIPAddress string }
		err = call(ctx, r, s, "GetExternalIPAddress", &struct{}{}, &out)
		if a, _ := netip.ParseAddr(strings.TrimSpace(out.NewExternalIPAddress)); a.Is4() && !a.IsUnspecified() {
			r.service = s
			return a, nil
		}
	}
	switch refusal, _ := errors.AsType[upnpRefusal](err); {
	case len(services) == 0:
		err = errors.New("the router's UPnP description has no internet connection")
	case err == nil || refusal == upnpActionFailed:
		err = ErrNoAddress
	}
	return netip.Addr{}, err
}

func (r *upnpRouter) forward(ctx context.Context, wanted uint16) (grant, error) {
	wan, err := r.address(ctx)
	if err != nil {
		return grant{}, err
	}
	for range addTries {
		seconds := int(lease / time.Second)
		if r.permanent {
			seconds = 0
		}
		err = call(ctx, r, r.service, "AddPortMapping", &struct {
			NewRemoteHost, NewExternalPort, NewProtocol, NewInternalPort, NewInternalClient string
			NewEnabled, NewPortMappingDescription, NewLeaseDuration                         string
		}{"", decimal(wanted), "UDP", decimal(r.port), r.self.String(), "1", "Muster", strconv.Itoa(seconds)}, &struct{}{})
		switch refusal, _ := errors.AsType[upnpRefusal](err); {
		case err == nil:
			r.added = time.Now()
			return grant{wan, wanted, lease}, nil
		case (refusal == upnpPermanentOnly || refusal == upnpInvalidArgs) && !r.permanent:
			r.permanent = true
		case refusal != upnpConflict && refusal != upnpOtherMechanism:
			return grant{wan: wan}, err
		case !r.holds(ctx, wanted, time.Since(r.added) < lease):
			wanted = r.outsideAfter(wanted)
		// Some routers call a renewal a conflict. Then the mapping stands, and is made anew before it runs out.
		case time.Since(r.added) < lease/2 || r.delete(ctx, wanted) != nil:
			return grant{wan, wanted, lease}, nil
		}
	}
	return grant{wan: wan}, err
}

type upnpEntry struct{ NewRemoteHost, NewExternalPort, NewProtocol string }

// holds reports whether an outside port leads to this one. A router that does not say is taken to agree with belief.
func (r *upnpRouter) holds(ctx context.Context, outside uint16, belief bool) bool {
	var owner struct{ NewInternalClient, NewInternalPort string }
	if call(ctx, r, r.service, "GetSpecificPortMappingEntry", &upnpEntry{"", decimal(outside), "UDP"}, &owner) != nil {
		return belief
	}
	return owner.NewInternalClient == r.self.String() && owner.NewInternalPort == decimal(r.port)
}

func (r *upnpRouter) delete(ctx context.Context, outside uint16) error {
	return call(ctx, r, r.service, "DeletePortMapping", &upnpEntry{"", decimal(outside), "UDP"}, &struct{}{})
}

func (r *upnpRouter) remove(ctx context.Context, outside uint16) error {
	// UPnP deletes by outside port alone, and a housemate may have been given it since the router restarted.
	if r.service == nil || !r.holds(ctx, outside, true) {
		return nil
	}
	return r.delete(ctx, outside)
}

func decimal(port uint16) string { return strconv.Itoa(int(port)) }

// A upnpRefusal is a UPnP error code. The router's own words are left out, as they would reach the player.
type upnpRefusal int

func (r upnpRefusal) Error() string {
	return fmt.Sprintf("the router refused with UPnP error %d", int(r))
}

func call[In, Out any](ctx context.Context, r *upnpRouter, s *goupnp.Service, action string, in *In, out *Out) error {
	client := soap.SOAPClient{EndpointURL: s.ControlURL.URL, HTTPClient: http.Client{Transport: r}}
	err := client.PerformActionCtx(ctx, s.ServiceType, action, in, out)
	if fault, ok := errors.AsType[*soap.SOAPFaultError](err); ok {
		return upnpRefusal(fault.Detail.UPnPError.Errorcode)
	}
	return err
}
