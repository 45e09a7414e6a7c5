package tracker

import (
	"encoding/json"
	"testing"
)

func TestParseURL(t *testing.T) {
	for typed, want := range map[string]string{
		"wss://Tracker.example/": "wss://tracker.example", " <WS://10.0.0.1:8000> ": "ws://10.0.0.1:8000",
		"tracker.example:7073/announce": "wss://tracker.example:7073/announce", "ws://[2001:db8::1]:80": "ws://[2001:db8::1]:80",
		"": "", "udp://tracker.example:1337": "", "https://tracker.example": "", "wss://a b": "", "wss://a:99999": "", "wss://me:pw@a": "",
	} {
		if got, err := ParseURL(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("wss://tracker.example:443/announce?key=1")
	f.Fuzz(func(t *testing.T, typed string) {
		if url, err := ParseURL(typed); err == nil {
			if again, err := ParseURL(url); again != url {
				t.Errorf("%q became %q, and then %q, %v", typed, url, again, err)
			}
		}
	})
}

func FuzzEvent(f *testing.F) {
	f.Add([]byte(`{"info_hash":"a","complete":1,"offer":{"type":"offer","sdp":"AAAA"},"failure reason":"no"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if e := parseEvent(data); !json.Valid(data) && e != (event{}) || e.Offer != nil && len(e.Offer.SDP) > len(data) {
			t.Errorf("got %+v", e)
		}
	})
}
