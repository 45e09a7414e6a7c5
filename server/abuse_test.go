package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/directory"
	"github.com/muster/muster/server"
	"github.com/muster/muster/server/servertest"
	"github.com/muster/muster/transport/simnet"
)

func TestBadRequestsGetTheRightStatusQuickly(t *testing.T) {
	a := directory.NewAuthority(newKey())
	path := "/v1/games/" + a.Lobby().String()
	titled := func(title string) string {
		g := game("a")
		g.Title = title
		authorization, body := claim(a, g, directory.Address{})
		return request("PUT", path, authorization, body)
	}
	put := "PUT " + path + " HTTP/1.1\nHost: x\n"
	for name, c := range map[string]struct {
		text   string
		status int
		says   string
	}{
		"not HTTP":            {"hello\n\n", 400, ""},
		"not JSON":            {request("PUT", path, "", "<xml>"), 400, "JSON"},
		"JSON of other types": {request("PUT", path, "", `{"game":7}`), 400, "JSON"},
		"deep JSON":           {request("PUT", path, "", strings.Repeat("[", 8192)), 400, "JSON"},
		"bad chunks":          {put + "Transfer-Encoding: chunked\n\nzz\n", 400, "framed"},
		"title at the limit":  {titled(strings.Repeat("戦", 64)), 200, ""},
		"title too long":      {titled(strings.Repeat("戦", 65)), 400, "64 characters"},
		"escape in a title":   {titled("\x1b[2J"), 400, "control"},
		"unknown path":        {request("GET", "/v2/games", "", ""), 404, "openapi"},
		"wrong method":        {request("POST", path, "", ""), 405, "GET, PUT, DELETE"},
		"negative offset":     {request("GET", "/v1/games?offset=-1", "", ""), 400, "offset"},
		"unknown order":       {request("GET", "/v1/games?sort=x", "", ""), 400, "sort"},
		"large body":          {request("PUT", path, "", strings.Repeat(" ", 8193)), 413, "8192"},
		"large body promised": {put + "Content-Length: 100000\n\n", 413, "8192"},
		"large chunked body":  {put + "Transfer-Encoding: chunked\n\n3000\n" + strings.Repeat(" ", 0x3000) + "\n", 413, "8192"},
		"large head":          {put + "X: " + strings.Repeat("x", 20000) + "\n\n", 431, ""},
		"slow first line":     {"GET /hea", 408, "5s"},
		"slow head":           {put, 408, "5s"},
		"slow body":           {put + "Content-Length: 100\n\n{", 408, "5s"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				began, allowed := time.Now(), 5*rtt
				if c.status == 408 {
					allowed += 5 * time.Second
				}
				if got := w.raw(w.home(), c.text); got.status != c.status || !strings.Contains(got.body, c.says) || time.Since(began) > allowed {
					w.Errorf("after %v: %d %s; want %d naming %q", time.Since(began), got.status, got.body, c.status, c.says)
				}
			})
		})
	}
}

func TestSilentConnectionsAreClosed(t *testing.T) {
	simulate(t, func(w *world) {
		for range 2 {
			began := time.Now()
			if text, _ := io.ReadAll(w.dial(w.home())); len(text) > 0 || time.Since(began) > 6*time.Second {
				w.Errorf("after %v the server has said %q", time.Since(began), text)
			}
			w.secure()
		}
	})
}

func TestRateLimitAnswers429AndTheClientWaitsItOut(t *testing.T) {
	simulate(t, func(w *world) {
		pc := w.home()
		exhaust := func() answer {
			for range 40 {
				if a := w.get(pc, "/healthz"); a.status != 200 {
					return a
				}
			}
			return answer{}
		}
		if a := exhaust(); a.status != 429 || a.header.Get("Retry-After") != "1" {
			w.Fatalf("got %+v, want 429 with Retry-After", a)
		}
		if a := w.get(w.home(), "/healthz"); a.status != 200 {
			w.Errorf("another address gets %d", a.status)
		}
		c, began := w.clientOn(pc), time.Now()
		if _, err := c.Services(w.Context()); err != nil || time.Since(began) < time.Second {
			w.Errorf("the client returns %v after %v, want success after the second it was told to wait", err, time.Since(began))
		}
		exhaust()
		hurried, cancel := context.WithTimeout(w.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := c.Services(hurried)
		w.fails(err, directory.ErrBusy)
	}, limited(server.Limits{Requests: 1}))
}

func TestLANPartyOf200BehindOneAddressIsNeverRefused(t *testing.T) {
	simulate(t, func(w *world) {
		h, party := w.host(game("a")), w.home()
		var players sync.WaitGroup
		for range 200 {
			c := w.clientOn(party)
			players.Go(func() {
				c.Listen()
				_, err := c.Lookup(w.Context(), "test", "a")
				for i := 0; i < 10 && err == nil; i++ {
					err = c.SendToHost(w.Context(), h.authority.Lobby(), []byte("x"))
				}
				if err != nil {
					w.Error(err)
				}
			})
		}
		players.Wait()
		if metrics := w.get(party, "/metrics"); metrics.status != 200 || strings.Contains(metrics.body, "musterd_http_limited_total") {
			w.Errorf("someone met a limit: %+v", metrics)
		}
	})
}

func TestForwardedAddressesCountOnlyFromNamedProxies(t *testing.T) {
	simulate(t, func(w *world) {
		proxy, stranger := w.AddServer(), w.AddServer()
		w.options = append(w.options, func(c *server.Config) { c.TrustedProxies = []netip.Prefix{netip.PrefixFrom(proxy.Addr(), 32)} })
		w.server.Close()
		w.start()
		for name, c := range map[string]struct {
			from      *simnet.Host
			forwarded string
			limited   bool
		}{
			"many clients of the proxy":    {proxy, "198.51.100.%d", false},
			"behind two proxies":           {proxy, "198.51.101.%d, " + proxy.Addr().String(), false},
			"one client that names others": {proxy, "198.51.102.%d, 192.0.2.1:4000", true},
			"one /64":                      {proxy, "2001:db8:0:1::%d", true},
			"many /64s":                    {proxy, "2001:db8:1:%d::1", false},
			"not a named proxy":            {stranger, "198.51.103.%d", true},
		} {
			limited := false
			for i := range 40 {
				limited = w.get(c.from, "/healthz", "X-Forwarded-For: "+fmt.Sprintf(c.forwarded, i)).status == 429 || limited
			}
			if limited != c.limited {
				w.Errorf("%s: limited = %t, want %t", name, limited, c.limited)
			}
		}
	}, limited(server.Limits{Requests: 1}))
}

func TestGamesAreCapped(t *testing.T) {
	simulate(t, func(w *world) {
		pc := w.home()
		for i, c := range []struct {
			from *simnet.Host
			says string
		}{{pc, ""}, {pc, ""}, {pc, "limit of 2 games"}, {w.home(), ""}, {w.home(), "limit of 3 games"}} {
			_, err := w.try(w.clientOn(c.from), directory.NewAuthority(newKey()), game(fmt.Sprint(i)))
			if (err == nil) != (c.says == "") || !strings.Contains(fmt.Sprint(err), c.says) {
				w.Errorf("game %d: %v, want %q", i, err, c.says)
			}
		}
		time.Sleep(29 * time.Second)
		w.metric(`musterd_http_requests_total{route="register",status="429"} 2`) // they were told to wait 30 s
	}, limited(server.Limits{Games: 3, GamesPerAddress: 2}))
}

func TestConnectionsAreCapped(t *testing.T) {
	simulate(t, func(w *world) {
		pc := w.home()
		held := w.dial(pc)
		w.dial(pc)
		if a := w.get(pc, "/healthz"); a.status != 429 || a.header.Get("Retry-After") == "" {
			w.Errorf("a third connection gets %+v", a)
		}
		held.Close()
		time.Sleep(rtt)
		if a := w.get(pc, "/healthz"); a.status != 200 {
			w.Errorf("after one has closed: %+v", a)
		}
		for range 2 {
			w.dial(w.home())
		}
		if a := w.get(w.home(), "/healthz"); a.status != 429 {
			w.Errorf("a fourth connection in all gets %+v", a)
		}
	}, limited(server.Limits{Connections: 3, ConnectionsPerAddress: 2}))
}

func TestInboxThatIsNotReadIsBoundedAndThenClosed(t *testing.T) {
	simulate(t, func(w *world) {
		_, err := io.WriteString(w.dial(w.home()), "GET /v1/inbox HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer "+strings.Repeat("A", 43)+"\r\n\r\n")
		w.check(err)
		sender, to := w.client(), directory.Secret{}.Address()
		for i := 0; i < 2000 && err == nil; i++ {
			err = sender.Send(w.Context(), to, make([]byte, directory.MaxSignal))
		}
		w.fails(err, directory.ErrNobody)
		if strings.Contains(w.get(w.home(), "/metrics").body, "musterd_signals_dropped_total 0") {
			w.Error("no signal was counted as dropped")
		}
	})
}

func TestRequestsGetAPrompt503WhileTheStoreIsDown(t *testing.T) {
	simulate(t, func(w *world) {
		for _, path := range []string{"/healthz", "/v1/games", "/v1/lookup?app=a&id=b", "/v1/inbox"} {
			began := time.Now()
			a := w.get(w.home(), path, "Authorization: Bearer "+strings.Repeat("A", 43))
			if a.status != 503 || a.header.Get("Retry-After") == "" || time.Since(began) > 3*rtt {
				w.Errorf("%s: %+v after %v", path, a, time.Since(began))
			}
		}
		_, err := w.try(w.client(), directory.NewAuthority(newKey()), game("a"))
		w.fails(err, directory.ErrUnavailable)
	}, func(c *server.Config) { c.Store = "redis://muster.example:6379" })
}

func TestLogsHoldNoSecretsAndTitlesStayText(t *testing.T) {
	var log bytes.Buffer
	simulate(t, func(w *world) {
		g := game("unlisted-id")
		g.Title = "<b>\u202e\" level=ERROR\u2028"
		h := w.host(g)
		w.joins(g.ID, h)
		status, _ := h.Status()
		w.server.Close()
		for _, secret := range []string{g.ID, h.Address().String(), h.authority.Lobby().String(), status.Services.Relay.Password, "servertest", "\u202e", "\u2028"} {
			if strings.Contains(log.String(), secret) {
				w.Errorf("the log holds %q:\n%s", secret, &log)
			}
		}
		if !strings.Contains(log.String(), `title="<b>\u202e\" level=ERROR\u2028"`) {
			w.Errorf("the log lacks the quoted title:\n%s", &log)
		}
	}, func(c *server.Config) {
		c.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
}

func TestShutdownFinishesARequestUnderWay(t *testing.T) {
	simulate(t, func(w *world) {
		w.host(game("a"))
		conn := w.dial(w.home())
		_, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\n\r\n")
		w.check(err)
		time.Sleep(time.Second)
		go w.server.Shutdown(w.Context())
		time.Sleep(time.Second)
		_, err = io.WriteString(conn, "x")
		w.check(err)
		if text, _ := io.ReadAll(conn); !bytes.HasPrefix(text, []byte("HTTP/1.1 200")) {
			w.Errorf("the answer is %q", text)
		}
		<-w.server.Done()
	})
}

func FuzzRequest(f *testing.F) {
	a := directory.NewAuthority(newKey())
	authorization, body := claim(a, game("a"), directory.Address{})
	key := a.Lobby().String()
	for route := range 8 {
		f.Add(uint8(route), key, "revision=1&app=test&id=a&sort=title&offset=1", authorization, body, true)
	}
	f.Add(uint8(4), directory.Address{}.String(), "", "", `{"from":"AAAAAAAAAAAAAAAAAAAAAA","data":"aGk="}`, false)
	f.Add(uint8(0), key, "", "", `{"game":{"app":"a","id":"b"},"ticket":"`+strings.Repeat("A", 44)+`"}`, true)
	routes := []string{"PUT /v1/games/*", "DELETE /v1/games/*", "GET /v1/games/*", "POST /v1/games/*/signals", "POST /v1/inboxes/*", "GET /v1/games", "GET /v1/lookup"}
	f.Fuzz(func(t *testing.T, route uint8, part, query, authorization, body string, signed bool) {
		synctest.Test(t, func(t *testing.T) {
			s := servertest.Start(t, simnet.New(1).AddServer().Network(), func(c *server.Config) { c.NoUDP = true })
			method, path, _ := strings.Cut(routes[int(route)%len(routes)], " ")
			r := httptest.NewRequest(method, strings.Replace(path, "*", url.PathEscape(part), 1), strings.NewReader(body))
			if r.URL.RawQuery = query; signed {
				authorization = "Muster " + a.Sign(directory.PurposeRegister, []byte(body)).String()
			}
			r.Header.Set("Authorization", authorization)
			got := httptest.NewRecorder()
			s.Handler().ServeHTTP(got, r)
			if got.Code >= 500 || got.Code >= http.StatusBadRequest && !json.Valid(got.Body.Bytes()) {
				t.Errorf("the answer is %d %s", got.Code, got.Body)
			}
		})
	})
}
