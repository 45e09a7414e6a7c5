package directory

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/netio"
	"github.com/muster/muster/transport/simnet"
)

// The client is tested against the real server in package server. Here it meets other things.

func TestServerAddressesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"games.example.org":                  "https://games.example.org",
		" <HTTPS://Games.Example.org:443/> ": "https://games.example.org",
		"games.example.org:443":              "https://games.example.org",
		"games.example.org:8080/":            "http://games.example.org:8080",
		"example.org/muster//?x=1#y":         "https://example.org/muster",
		"http://games.example.org:80":        "http://games.example.org",
		"203.0.113.2":                        "http://203.0.113.2:8080",
		"203.0.113.2:9000/":                  "http://203.0.113.2:9000",
		"localhost":                          "http://localhost:8080",
		"nas.local":                          "http://nas.local:8080",
		"2001:db8::2":                        "http://[2001:db8::2]:8080",
		"https://[2001:db8::2]":              "https://[2001:db8::2]",
		"fe80::1%eth0":                       "http://[fe80::1%25eth0]:8080",
		"":                                   "", "http://": "", "ftp://example.org": "", "two words": "",
		"example.org:99999": "", "example.org:0": "", "user:password@example.org": "",
	} {
		if got, err := ParseURL(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("ParseURL(%q) = %q, %v; want %q", typed, got, err, want)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	f.Add("example.org/a b/")
	f.Add("fe80::1%eth0")
	f.Add("fe80::1%以太网")
	f.Fuzz(func(t *testing.T, typed string) {
		if once, err := ParseURL(typed); err == nil {
			if twice, err := ParseURL(once); twice != once {
				t.Errorf("%q becomes %q, and then %q (%v)", typed, once, twice, err)
			}
		}
	})
}

func FuzzEvents(f *testing.F) {
	f.Add(":\n\nevent: x\r\ndata:{\"from\":\"AAAAAAAAAAAAAAAAAAAAAA\",\"data\":\"aGk=\"}\r\n\r\ndata: {\n")
	f.Add("data:{}")
	f.Fuzz(func(t *testing.T, stream string) {
		c := &Client{signals: make(chan Signal, 1)}
		c.readEvents(strings.NewReader(stream), func() {})
		events := 0
		for line := range strings.Lines(stream) {
			var s Signal
			// An empty signal is the server's word that the entry has changed, and is for no reader.
			if data, ok := strings.CutPrefix(line, "data:"); ok && (json.Unmarshal([]byte(data), &s) != nil || len(s.Data) > 0) {
				events++
			}
		}
		if len(stream) < MaxBody && len(c.signals)+int(c.Dropped()) != events {
			t.Errorf("of %d events, %d are delivered and %d dropped", events, len(c.signals), c.Dropped())
		}
	})
}

// against returns a client of a simulated web server, or of a closed port if handler is nil.
func against(t *testing.T, handler http.HandlerFunc) *Client {
	inet := simnet.New(1)
	machine := inet.AddServer("web.example")
	if handler != nil {
		l, err := netio.Of(machine.Network()).ListenTCP(netio.AnyPort(80))
		if err != nil {
			t.Fatal(err)
		}
		web := &http.Server{Handler: handler}
		go web.Serve(l) //nolint:errcheck // it ends with Close
		t.Cleanup(func() { web.Close() })
	}
	c, err := NewClient("http://web.example", Options{Transport: netio.HTTPTransport(inet.AddHost(simnet.Public, simnet.Link{}).Network())})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestWhatIsNotMusterdIsExplained(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		says    string
	}{
		"closed port":  {nil, "cannot reach http://web.example"},
		"silence":      {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "no answer in time"},
		"web page":     {answering(200, "<html>"), "not as musterd does"},
		"plain 404":    {answering(404, "Not Found"), "not as musterd does"},
		"proxy's 502":  {answering(502, "<html>"), "502 Bad Gateway"},
		"redirect":     {answering(301, "", "Location", "https://web.example/v1/lookup?id=unlisted"), `"https://web.example"`},
		"with escapes": {answering(503, `{"code":"unavailable","message":"a\u001b\u202eb"}`), ": ab"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, began := against(t, c.handler), time.Now()
				_, lookup := client.Lookup(t.Context(), "app", "unlisted")
				_, register := client.Register(NewAuthority(key(1)), Game{App: "app", ID: "a"}).Wait(t.Context())
				for _, err := range []error{lookup, register, client.Send(t.Context(), Address{}, []byte("x"))} {
					if text := fmt.Sprint(err); !errors.Is(err, ErrUnavailable) || !strings.Contains(text, c.says) || strings.Contains(text, "unlisted") {
						t.Errorf("the error is %q, want one that says %q", text, c.says)
					}
				}
				if time.Since(began) > 2*requestTimeout {
					t.Errorf("it took %v", time.Since(began))
				}
			})
		})
	}
}

func TestRetryAfterIsHonouredInBothForms(t *testing.T) {
	for _, form := range []func() string{
		func() string { return "60" },
		func() string { return time.Now().Add(61 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		synctest.Test(t, func(t *testing.T) {
			requests := make(chan struct{}, 1000)
			c := against(t, func(w http.ResponseWriter, r *http.Request) {
				requests <- struct{}{}
				answering(429, "", "Retry-After", form())(w, r)
			})
			c.Listen()
			time.Sleep(30 * time.Second)
			c.Reset()
			if time.Sleep(2 * time.Minute); len(requests) != 3 {
				t.Errorf("%d requests were made in 150 s, want 3", len(requests))
			}
		})
	}
}
