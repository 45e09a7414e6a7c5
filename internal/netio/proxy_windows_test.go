package netio

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

func TestWindowsRunsAProxyScript(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-ns-proxy-autoconfig")
		fmt.Fprint(w, `function FindProxyForURL(url, host) { return host == "games.test" ? "PROXY gate.test:3128" : "DIRECT"; }`)
	}))
	defer server.Close()
	for host, want := range map[string]string{"games.test": "gate.test:3128", "other.test": ""} {
		if got, found := runScript(server.URL+"/proxy.pac", &url.URL{Scheme: "https", Host: host, Path: "/"}); got != want || !found {
			t.Errorf("for %s: %q, %t", host, got, found)
		}
	}
}
