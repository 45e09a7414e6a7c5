package stunurl

import "testing"

var examples = map[string]string{
	"example.org": "stun:example.org:3478", "STUN://example.org:19302": "stun:example.org:19302", "2001:db8::1": "stun:[2001:db8::1]:3478",
	"turn:[::1]": "turn:[::1]:3478?transport=udp", "turn:a.example:80?transport=tcp": "turn:a.example:80?transport=tcp",
	"turns:a.example": "turns:a.example:5349?transport=tcp",
	"turn:[::1]x":     "", "turn:": "", "turn:a:b:c": "", "a.example:0": "", "a.example:65536": "", "http://a.example": "",
	"turn:ada:pw@a.example": "", "turn:a.example?transport=sctp": "", "stun:a.example?transport=udp": "",
}

func TestURLsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range examples {
		if got, ok := Parse(text); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%q: got %v, %v", text, got, ok)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if u, ok := Parse(text); ok {
			if again, ok := Parse(u.String()); !ok || again != u {
				t.Errorf("%q reads as %v, and that as %v", text, u, again)
			}
		}
	})
}
